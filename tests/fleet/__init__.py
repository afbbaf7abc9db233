"""Real data nodes and supervisors on this machine, for the end-to-end tests, the benchmarks and the demo."""

from .cluster import Cluster
from .ctl import Ctl
from .events import Event, Subscriber
from .fleet import NEVER_MS, PICKET, STOCK, WARM_UP_S, Fleet, Programs
from .group import Group
from .network import Network
from .ports import Ports
from .process import Host, Process
from .servers import Node, Server, Supervisor
from .shipped import ShippedDatacenters
from .tls import Certificates
from .waiting import TIMEOUT_S, holds_for, wait_for
from .webhooks import Delivery, WebhookReceiver
from .writer import Writer

__all__ = [
    "NEVER_MS", "PICKET", "STOCK", "TIMEOUT_S", "WARM_UP_S", "Certificates", "Cluster", "Ctl", "Delivery", "Event",
    "Fleet", "Group", "Host", "Network", "Node", "Ports", "Process", "Programs", "Server", "ShippedDatacenters",
    "Subscriber", "Supervisor", "WebhookReceiver", "Writer", "holds_for", "wait_for",
]
