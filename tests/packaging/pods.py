"""Stands in for the kubelet and the cluster's DNS: runs the pods that the chart renders, as its manifests say."""

import re
import shutil
import socket
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Sequence

from containers import Container, volume
from fleet import Fleet, Group, Host, Node, Server, wait_for
from roots import output_of

Manifest = dict[str, Any]

# Every character that a shell or a configuration file could take for syntax.
PASSWORDS = {"data-password": "a \"b\" 'c' \\d $e #f `g` é", "picket-password": "another one"}
NAMESPACE = "shop"


class Pod:
    """Keeps its name and its claimed volume. Every start gives it a new address, and the old one falls silent."""

    def __init__(self, release: "Release", stateful_set: Manifest, ordinal: int, server: Server, image: Path) -> None:
        self.release, self.server = release, server
        self.set_spec = stateful_set["spec"]
        [self.spec] = self.set_spec["template"]["spec"]["containers"]
        self.name = f"{stateful_set['metadata']['name']}-{ordinal}"
        self.dns_name = f"{self.name}.{self.set_spec['serviceName']}.{NAMESPACE}.svc.cluster.local"
        self.claim = server.directory / "claim"
        self.container = Container(server, image, read_only={"/etc/hosts": release.hosts_path})
        for variable in self.spec["env"]:
            self.container.env[variable["name"]] = self._expand(variable.get("value", self.name))
        server.name, server.port = self.name, self.spec["ports"][0]["containerPort"]
        server.password = PASSWORDS[f"{self.spec['name']}-password"]

    def _expand(self, text: str) -> str:
        return re.sub(r"\$\((\w+)\)", lambda name: self.container.env[str(name[1])], text)

    def _mount_volumes(self) -> None:
        sources = {each["name"]: each for each in self.set_spec["template"]["spec"]["volumes"]}
        for mount in self.spec["volumeMounts"]:
            path = self.claim
            if source := sources.get(mount["name"]):
                path = self.server.directory / mount["name"]
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir()
                files = {}
                if "configMap" in source:
                    files = self.release.find("ConfigMap", source["configMap"]["name"])["data"]
                elif "secret" in source:
                    files = {item["path"]: PASSWORDS[item["key"]] + "\n" for item in source["secret"]["items"]}
                for name, text in files.items():
                    (path / name).write_text(text)
            mounts = self.container.read_only if mount.get("readOnly") else self.container.writable
            mounts[mount["mountPath"]] = volume(path)

    def create(self) -> None:
        host = self.release.network.host()
        self.server.host = Host(self.dns_name, host.namespace)
        self.release.publish(self.dns_name, host.address)
        self.start_container()

    def start_container(self) -> None:
        self._mount_volumes()
        self.container.start([self._expand(word) for word in self.spec["command"]])

    def stop_container(self) -> None:
        if hook := self.spec.get("lifecycle"):
            print(self.name, "preStop:", self.container.execute(hook["preStop"]["exec"]["command"]).stdout)
        self.container.stop()

    def remove(self) -> None:
        output_of(*self.server.host.command(["ip", "address", "flush", "dev", "uplink"]))
        self.release.publish(self.dns_name, "")

    def passes(self, probe: str) -> bool:
        assert self.server.running, f"{self.name} exited:\n{self.server.log()[-2000:]}"
        if "exec" in self.spec[probe]:
            return self.container.execute(self.spec[probe]["exec"]["command"]).returncode == 0
        url = "http://{}:{port}{path}".format(self.release.addresses[self.dns_name], **self.spec[probe]["httpGet"])
        with urllib.request.urlopen(url, timeout=5) as response:
            return bool(response.status == 200)


class Release:
    def __init__(self, fleet: Fleet, manifests: list[Manifest], picket_image: Path, data_image: Path) -> None:
        self.manifests = manifests
        self.network = fleet.network()
        self.addresses: dict[str, str] = {}
        self.hosts_path = fleet.directory / "hosts"
        self.hosts_path.touch()
        data, pickets = self.find("StatefulSet", "cache-data"), self.find("StatefulSet", "cache-picket")
        self.group = Group("main", [fleet.node(start=False) for _ in range(data["spec"]["replicas"])])
        self.group.supervisors = [fleet.supervisor(start=False) for _ in range(pickets["spec"]["replicas"])]
        self.data = [Pod(self, data, *each, data_image) for each in enumerate(self.group.nodes)]
        self.pickets = [Pod(self, pickets, *each, picket_image) for each in enumerate(self.group.supervisors)]
        self.pods = self.data + self.pickets
        self._getaddrinfo = socket.getaddrinfo

    def find(self, kind: str, name: str) -> Manifest:
        return next(each for each in self.manifests if (each["kind"], each["metadata"]["name"]) == (kind, name))

    def publish(self, name: str, address: str) -> None:
        """Each line keeps its place and its length, so that a reader never misses another name."""
        self.addresses[name] = address
        with self.hosts_path.open("r+") as hosts:
            hosts.write("".join(f"{address or '#':15} {name}\n" for name, address in self.addresses.items()))

    def getaddrinfo(self, name: str, *arguments: Any) -> Any:
        """For the test's own clients."""
        if not (address := self.addresses.get(name, name)):
            raise socket.gaierror(f"{name} has no pod")
        return self._getaddrinfo(address, *arguments)

    def create(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            pod.create()
        self.wait_until_ready(pods)

    def wait_until_ready(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            wait_for(lambda: pod.passes("readinessProbe"), f"{pod.name} to be ready")

    def delete(self, pods: Sequence[Pod]) -> None:
        """All at once."""
        with ThreadPoolExecutor(len(pods)) as pool:
            list(pool.map(Pod.stop_container, pods))
        for pod in pods:
            pod.remove()

    def roll(self) -> None:
        """Both sets at the same time, as an upgrade that changes both does."""
        for pair in list(zip(self.data, self.pickets))[::-1]:
            self.delete(pair)
            self.create(pair)
            time.sleep(pair[0].set_spec["minReadySeconds"])

    def primary(self) -> Pod:
        """Once every Picket names it, and sees the others and two linked replicas, each under one name."""
        def settled() -> list[Pod]:
            [primary, *others] = sorted(self.data, key=lambda pod: not node_of(pod).is_primary())
            expected = sorted((pod.dns_name, "slave", "ok") for pod in others)
            return [primary] * all(
                picket.primary("main")["ip"] == primary.dns_name
                and [peer["flags"] for peer in picket.peers("main")] == ["sentinel"] * 2
                and sorted((r["ip"], r["flags"], r["master-link-status"]) for r in picket.replicas("main")) == expected
                for picket in self.group.supervisors)

        return wait_for(settled, "the release to settle")[0]


def node_of(pod: Pod) -> Node:
    assert isinstance(pod.server, Node)
    return pod.server
