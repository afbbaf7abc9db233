"""Each kind of incident, brought about for real, reaches a webhook with its facts, and its end follows."""

import re
import shutil

from fleet import PICKET, wait_for

ZONE = "sentinel zone-nodes east 127.0.0.0/8"


def told(receiver, kind):
    return receiver.wait(f'"{kind}"').json()["data"]


def told_of_end(receiver, kind, problem):
    def ends():
        return [body["data"] for body in (each.json() for each in receiver.deliveries)
                if body["type"] == kind and body["data"]["incident"] == problem["incident"]]

    end = wait_for(ends, kind)[0]
    assert (problem["status"], end["status"]) == ("firing", "resolved") and problem["reason"] and end["duration_ms"] > 0


def test_a_lost_majority_blocks_a_failover_until_it_is_back(fleet):
    receiver, group = fleet.webhook_receiver(), fleet.group(replicas=1)
    pickets = fleet.supervise(group, down_after_ms=2000, config=[f"sentinel webhook ops {receiver.url}", ZONE])
    old = group.primary

    for picket in pickets[1:]:
        picket.stop()
    lost = told(receiver, "majority.lost")
    old.kill()
    blocked = told(receiver, "failover.blocked")

    assert (lost["group"], lost["severity"], lost["address"]) == ("main", "critical", blocked["address"])
    assert lost["zone"] == told(receiver, "member.down")["zone"] == "east"
    assert (blocked["group"], blocked["address"], blocked["zone"]) == ("main", f"127.0.0.1:{old.port}", "east")
    pickets[1].start()
    told_of_end(receiver, "majority.restored", lost)
    told_of_end(receiver, "failover.unblocked", blocked)
    assert told(receiver, "failover.completed")["from"] == blocked["address"]


def test_a_promise_that_is_off_costs_writes_and_once_it_is_on_they_are_salvaged(fleet, usual_user):
    def depose_with_a_write():
        old, [replica] = group.primary, group.replicas
        replica.cut_link()
        old.call("SET", "only-here", "private-value")
        old.freeze()
        replica.mend_link()
        group.wait_for_failover()
        old.thaw()
        group.wait_until_settled()
        return f"127.0.0.1:{old.port}"

    receiver, group = fleet.webhook_receiver(), fleet.group(replicas=1, config=usual_user.on_nodes)
    group.primary.fill("early")
    [picket] = fleet.supervise(group, kinds=[PICKET], quorum=1, down_after_ms=2000, config=[
        f"sentinel webhook ops {receiver.url}", ZONE, *usual_user.on_supervisors])
    off = told(receiver, "promise.off")

    address = depose_with_a_write()
    lost = told(receiver, "writes.lost")
    assert (lost["group"], lost["address"], lost["severity"]) == ("main", address, "critical")

    for node in group.nodes:
        node.call(*re.search("ACL SETUSER .*", off["reason"])[0].split())
        node.call("CLIENT", "KILL", "USER", "watcher")
    told_of_end(receiver, "promise.on", off)
    wait_for(lambda: picket.log().count("-promise-off") == 2, "the rights on both nodes")

    address = depose_with_a_write()
    salvaged = told(receiver, "writes.salvaged")
    assert (salvaged["group"], salvaged["address"], salvaged["zone"]) == ("main", address, "east")
    assert group.salvage_files()[0].name in salvaged["summary"]
    assert not any(b"private-value" in each.body for each in receiver.deliveries)


def test_a_stranger_is_reported_until_it_leaves(fleet):
    receiver, group = fleet.webhook_receiver(), fleet.group(replicas=1)
    [picket] = fleet.supervise(group, kinds=[PICKET], quorum=1, config=[f"sentinel webhook ops {receiver.url}"])
    [node], theirs = group.replicas, fleet.node()
    theirs.fill("theirs")

    picket.freeze()
    node.call("REPLICAOF", *theirs.address)
    wait_for(lambda: node.follows(theirs), "the node to join another application")
    node.call("CLIENT", "KILL", "TYPE", "normal")
    picket.thaw()

    found = told(receiver, "stranger.found")
    assert found["address"] == f"127.0.0.1:{node.port}"
    node.call("REPLICAOF", *group.primary.address)
    wait_for(lambda: node.follows(group.primary), "the node to return")
    node.call("CLIENT", "KILL", "TYPE", "normal")
    told_of_end(receiver, "stranger.gone", found)


def test_a_supervisor_that_cannot_save_still_says_so_and_is_not_ready(fleet):
    receiver, web = fleet.webhook_receiver(), fleet.web()
    picket = fleet.supervisor(config=[f"sentinel webhook ops {receiver.url}", web.setting])
    assert web.status("/readyz") == 200
    directory = picket.directory / "server.conf.state"
    shutil.rmtree(directory)
    wire = fleet.wire(picket)
    wire.call("SENTINEL", "MONITOR", "main", "127.0.0.1", fleet.ports.take(), 2)

    failing = told(receiver, "state.failing")
    assert "cannot save" in web.text("/readyz", 503) and web.metric("picket_cannot_save") == [1]
    directory.mkdir(0o700)
    told_of_end(receiver, "state.saved", failing)
    wait_for(lambda: web.status("/readyz") == 200, "it to be ready")
    wait_for(lambda: web.metric("picket_webhook_delivered_total", webhook="ops")[0] >= 2, "the messages to be counted")
