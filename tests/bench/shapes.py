"""The crash of failover.py again, on fleets of other shapes and under load."""

import random
import time
from functools import partial
from typing import Callable

from fleet import STOCK, WARM_UP_S, Fleet, Group, Supervisor

from .failover import at_rest, last_switch
from .row import Row

SLOW_SYNC_MS = 20


def crash_after(fleet: Fleet, group: Group) -> float:
    group.wait_until_settled()
    subscribers = [fleet.subscribe(supervisor, "+switch-master") for supervisor in group.supervisors]
    time.sleep(WARM_UP_S + random.random())
    killed = group.primary.kill()
    return 1000 * (last_switch(subscribers) - killed)


def sized(fleet: Fleet, kind: str, supervisors: int = 3, replicas: int = 2) -> float:
    group = fleet.group(replicas=replicas)
    fleet.supervise(group, kinds=[kind] * supervisors, quorum=supervisors // 2 + 1)
    return crash_after(fleet, group)


def altered(fleet: Fleet, kind: str, alter: Callable[[Supervisor], None], node_config: tuple[str, ...] = ()) -> float:
    group = fleet.group(config=node_config)
    for _ in range(3):
        supervisor = fleet.supervisor(group, kind=kind, start=False)
        alter(supervisor)
        supervisor.start()
    return crash_after(fleet, group)


def use_names(supervisor: Supervisor) -> None:
    supervisor.config = [line.replace("127.0.0.1", "localhost") if "monitor" in line else line
                         for line in supervisor.config]
    supervisor.config += ["sentinel resolve-hostnames yes", "sentinel announce-hostnames yes",
                          "sentinel announce-ip localhost"]
    supervisor.write_config()


def slow_disk(supervisor: Supervisor) -> None:
    supervisor.argv[:0] = ["strace", "-D", "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=fsync,fdatasync",
                           "-e", f"inject=fsync,fdatasync:delay_exit={1000 * SLOW_SYNC_MS}"]


def under_load(fleet: Fleet, kind: str, flood: bool) -> float:
    group, subscribers = at_rest(fleet, kind)
    benchmark = [fleet.programs.servers / "redis-benchmark", "-q", "-l", "-n", 10**9]
    lookup = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", group.name]
    if flood:
        loads = [[*benchmark, "-p", supervisor.port, *how, *lookup]
                 for supervisor in group.supervisors for how in (["-c", 50, "-P", 100], ["-c", 10, "-k", 0])]
    else:
        loads = [[*benchmark, "-p", group.primary.port, "-c", 50, "-P", 16, "-r", 100_000, "-t", "set"]]
    processes = [fleet.process("load", argv) for argv in loads]
    time.sleep(1)
    assert all(process.running for process in processes), "the load ended early"
    killed = group.primary.kill()
    switched = last_switch(subscribers)
    for process in processes:
        if process.running:
            process.kill()
        process.wait_exit()
    return 1000 * (switched - killed)


ROWS = [
    Row("five", "The crash with 5 supervisors", partial(sized, supervisors=5), overlapping=(STOCK,)),
    Row("seven", "The crash with 7 supervisors", partial(sized, supervisors=7), overlapping=(STOCK,)),
    Row("replicas", "The crash with 5 replicas", partial(sized, replicas=5), overlapping=(STOCK,)),
    Row("names", "The crash with host names", partial(altered, alter=use_names,
                                                      node_config=("replica-announce-ip localhost",)),
        overlapping=(STOCK,)),
    Row("slow-disk", f"The crash with {SLOW_SYNC_MS} ms added to every sync", partial(altered, alter=slow_disk),
        overlapping=(STOCK,)),
    Row("busy", "The crash of a primary under full write load", partial(under_load, flood=False)),
    Row("flood", "The crash under a flood of lookups and connections", partial(under_load, flood=True)),
]
