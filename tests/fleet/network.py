"""Hosts in network namespaces, and faults between them.

Every host has one link, to a router in a namespace of its own. The thread that makes the network moves to the router,
and so do the threads that it starts: they reach every host whatever the faults, and nothing else. The namespaces have
no names and are held only by this process and its children, so they cannot outlive it.
"""

import ctypes
import os
import re
import subprocess
from pathlib import Path
from typing import Callable, Iterable, Sequence

from .process import Host, Process
from .waiting import wait_for

CLONE_NEWNET = 0x40000000
SUBNET = "192.0.2"  # set aside for documentation
ROUTER = f"{SUBNET}.254"
ROUTER_MAC, HOST_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), f"network namespaces need root: {os.strerror(ctypes.get_errno())}")


def _run(host: Host, command: str, lines: Iterable[str]) -> None:
    subprocess.run(host.command([*command.split(), "-"]), input="".join(f"{line}\n" for line in lines), text=True,
                   check=True)


def _set(hosts: Iterable[Host]) -> str:
    return "{ " + ", ".join(host.address for host in hosts) + " }"


class Network:
    """A context manager, made by Fleet.network. Faults add up until heal()."""

    def __init__(self, directory: Path, start: Callable[[str, Sequence[object], Host], Process]) -> None:
        self._directory = directory
        self._start = start
        self._descriptors: list[int] = []
        self._hosts = 0

    def __enter__(self) -> "Network":
        self._hold()
        _check(_libc.unshare(CLONE_NEWNET))
        self.router = Host(ROUTER, self._hold())
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        _run(self.router, "ip -batch", ["link set lo up", f"address add {ROUTER}/32 dev lo"])
        _run(self.router, "nft -f", ["add table ip faults",
                                     "add chain ip faults between { type filter hook forward priority 0; }"])
        return self

    def __exit__(self, *exception: object) -> None:
        _check(_libc.setns(self._descriptors[0], CLONE_NEWNET))
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _hold(self) -> str:
        """Keeps the namespace that this thread is in, and returns a path to it."""
        self._descriptors.append(os.open("/proc/thread-self/ns/net", os.O_RDONLY))
        return f"/proc/{os.getpid()}/fd/{self._descriptors[-1]}"

    def host(self, round_trip_ms: int = 0) -> Host:
        """A new host, whose link adds that much to every round trip."""
        self._hosts += 1
        link = f"host{self._hosts}"
        _check(_libc.unshare(CLONE_NEWNET))
        host = Host(f"{SUBNET}.{self._hosts}", self._hold())
        _check(_libc.setns(self._descriptors[1], CLONE_NEWNET))
        if round_trip_ms:
            self._lay_slow_link(host, link, round_trip_ms)
        else:
            _run(self.router, "ip -batch", [f"link add name {link} type veth peer name uplink netns {host.namespace}"])
        for here, there, device, mac, their_mac in [(self.router, host, link, ROUTER_MAC, HOST_MAC),
                                                    (host, self.router, "uplink", HOST_MAC, ROUTER_MAC)]:
            _run(here, "ip -batch", [f"link set {device} address {mac} up",
                                     f"address add {here.address} peer {there.address} dev {device}",
                                     f"neighbour add {there.address} lladdr {their_mac} dev {device}"])
        _run(host, "ip -batch", ["link set lo up", f"route add {SUBNET}.0/24 via {ROUTER}"])
        return host

    def _lay_slow_link(self, host: Host, link: str, round_trip_ms: int) -> None:
        """Not every kernel has netem, so frames go through a pair of taps and wait in wirefilter."""
        _run(host, "ip -batch", ["tuntap add uplink mode tap"])
        _run(self.router, "ip -batch", [f"tuntap add {link} mode tap"])
        # Relative to each process's directory, since the path of a socket has to be short.
        hub = f"../{link}"
        # Both programs end with their input, so that is a pipe which they hold open themselves.
        run = "mkfifo input && exec {} <>input".format
        self._start("switch", ["sh", "-c", run(f"vde_switch --hub --tap uplink --sock {hub}")], host)
        wait_for((self._directory / link / "ctl").exists, "vde_switch to start")
        delay = f"wirefilter -v {hub}:tap://{link} -d {round_trip_ms / 2:g}"
        self._start("wire", ["sh", "-c", run(delay)], self.router)

    def _between(self, these: Sequence[Host], those: Sequence[Host], action: str) -> None:
        _run(self.router, "nft -f", [f"add rule ip faults between ip saddr {_set(a)} ip daddr {_set(b)} {action}"
                                     for a, b in [(these, those), (those, these)]])

    def drop(self, these: Sequence[Host], those: Sequence[Host], percent: int = 100) -> None:
        """Silently loses that share of the packets between the two sides, in each direction."""
        self._between(these, those, ("" if percent == 100 else f"numgen random mod 100 < {percent} ") + "counter drop")

    def reject(self, these: Sequence[Host], those: Sequence[Host]) -> None:
        """Answers every packet between the two sides with a reset, as a dead server's kernel would."""
        self._between(these, those, "counter reject with tcp reset")

    def packets_hit(self) -> int:
        """By the faults that are in force."""
        rules = subprocess.check_output(self.router.command(["nft", "list", "ruleset"]), text=True)
        return sum(map(int, re.findall(r"counter packets (\d+)", rules)))

    def heal(self) -> None:
        _run(self.router, "nft -f", ["flush chain ip faults between"])
