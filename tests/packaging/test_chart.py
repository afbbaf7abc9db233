"""The Helm chart: what an API server makes of it, and what its pods do with real servers."""

import json
import shutil
import socket
from pathlib import Path

import pytest
import yaml

from fleet import Fleet, Writer, holds_for, wait_for
from pods import NAMESPACE, Release, node_of
from roots import PROJECT, blocks, output_of

CHART = PROJECT / "deploy/helm/picket"


def test_helm_lint_passes_and_bad_values_are_refused(tools: Path) -> None:
    output_of(tools / "helm", "lint", "--strict", CHART)
    for wrong in "picket.replicas=2", "data.replicas=1", "group=a b", "picket.downAfter=1":
        with pytest.raises(AssertionError, match="schema"):
            output_of(tools / "helm", "template", CHART, "--set", wrong)


def start_control_plane(fleet: Fleet, tools: Path) -> Path:
    """With no node, so pods are admitted and stay pending. Returns the kubeconfig."""
    router, here = fleet.network().router, fleet.directory
    output_of("openssl", "genrsa", "-out", here / "key")
    (here / "tokens").write_text("token,admin,admin,system:masters\n")
    (here / "kubeconfig").touch(0o600)
    (here / "kubeconfig").write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": f"https://{router.address}:6443",
                                                  "certificate-authority": f"{here}/certificates/apiserver.crt"}}],
        "users": [{"name": "test", "user": {"token": "token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": NAMESPACE}}]}))
    fleet.process("etcd", [tools / "etcd", "--unsafe-no-fsync"], router)
    fleet.process("apiserver", [
        tools / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", f"--cert-dir={here}/certificates",
        f"--advertise-address={router.address}", f"--token-auth-file={here}/tokens", "--authorization-mode=RBAC",
        "--service-cluster-ip-range=198.51.100.0/24", "--service-account-issuer=https://test.invalid",
        f"--service-account-key-file={here}/key", f"--service-account-signing-key-file={here}/key"], router)
    output_of("bash", "-c", f"until {tools}/kubectl --kubeconfig {here}/kubeconfig get --raw /readyz; "
                            "do ((SECONDS < 180)) || exit; sleep 2; done")
    fleet.process("controllers", [tools / "kube-controller-manager", f"--kubeconfig={here}/kubeconfig",
                                  "--controllers=statefulset,serviceaccount,disruption,garbagecollector,pvc-protection",
                                  "--leader-elect=false", "--secure-port=0"], router)
    return here / "kubeconfig"


def test_an_api_server_admits_every_pod_under_the_restricted_policy(fleet: Fleet, tools: Path) -> None:
    kubeconfig = start_control_plane(fleet, tools)

    def shell(script: str) -> str:
        return output_of("env", f"PATH={tools}:/usr/bin", f"KUBECONFIG={kubeconfig}", f"HOME={fleet.directory}",
                         "timeout", "300", "bash", "-ec", script)

    shell(f"kubectl create namespace {NAMESPACE}\n"
          f"kubectl label namespace {NAMESPACE} pod-security.kubernetes.io/enforce=restricted")
    shell(blocks("kubernetes.md", "Installing")[0])

    names = [f"pod/cache-{kind}-{ordinal}" for kind in ("data", "picket") for ordinal in range(3)]
    wait_for(lambda: shell("kubectl get pods -o name").split() == names, "the six pods", 120)
    assert len(shell("kubectl get persistentvolumeclaims -o name").split()) == 6
    wait_for(lambda: shell("kubectl get pdb -o jsonpath='{..expectedPods}'") == "3 3", "the budgets to find their pods")
    shell("helm template cache deploy/helm/picket | kubectl apply --dry-run=server --validate=strict -f -")

    shell(blocks("kubernetes.md", "Changing and restarting")[0])
    assert "maxmemory" in shell("kubectl get configmap cache-data -o yaml")
    shell("helm upgrade cache deploy/helm/picket --set 'picket.extraSecrets={hook},picket.replicas=5' "
          "--set-string 'data.podAnnotations.a=1,data.nodeSelector.b=2'")
    shell(blocks("kubernetes.md", "Removing")[0])
    wait_for(lambda: not shell("kubectl get pods,persistentvolumeclaims,statefulsets -o name"), "all to be removed")


@pytest.fixture(params=["valkey_image", "busybox_image"])
def release(request: pytest.FixtureRequest, fleet: Fleet, tools: Path, picket_image: Path,
            monkeypatch: pytest.MonkeyPatch) -> Release:
    """After its first start, in which the Pickets come up before any data pod has a name."""
    rendered = output_of(tools / "helm", "template", "cache", CHART, "--namespace", NAMESPACE)
    release = Release(fleet, [each for each in yaml.safe_load_all(rendered) if each], picket_image,
                      request.getfixturevalue(request.param))
    monkeypatch.setattr(socket, "getaddrinfo", release.getaddrinfo)
    for pod in release.pods:
        release.publish(pod.dns_name, "")
    release.create(release.pickets)
    release.create(release.data[::-1])
    assert release.primary() is release.data[0]
    assert all(pod.passes("livenessProbe") for pod in release.pickets)
    return release


def assert_every_write_is_on_every_node(release: Release, writer: Writer) -> None:
    writer.wait_for_writes()
    release.primary()
    for node in release.group.nodes:
        wait_for(lambda: not writer.missing_from(node), f"{node} to have every acknowledged write")


def test_rolling_and_full_restarts_lose_no_write(fleet: Fleet, release: Release) -> None:
    writer = fleet.writer(release.group)

    release.roll()
    assert_every_write_is_on_every_node(release, writer)
    assert release.primary() is not release.data[0]
    assert not any("+odown" in pod.server.log() for pod in release.pickets), "it was a failover, not a switchover"

    # The data pods come back first, and must not fall back on the file's first primary.
    release.delete(release.pods)
    for pod in release.data:
        pod.create()
    holds_for(lambda: not any(pod.passes("readinessProbe") for pod in release.data), "no data pod is ready", 2)
    release.create(release.pickets)
    release.wait_until_ready(release.data)
    assert_every_write_is_on_every_node(release, writer)


def test_a_primary_that_crashes_or_loses_its_volume_comes_back_as_a_replica(fleet: Fleet, release: Release) -> None:
    keys = node_of(release.primary()).fill("key")
    for node in release.group.nodes:
        wait_for(lambda: node.keys() == keys, f"{node} to have the keys")

    crashed = release.primary()
    crashed.container.kill()
    crashed.start_container()
    release.wait_until_ready([crashed])
    assert release.primary() is not crashed

    emptied = release.primary()
    emptied.container.kill()
    emptied.remove()
    shutil.rmtree(emptied.claim)
    release.create([emptied])
    assert release.primary() is not emptied
    assert all(node.keys() == keys for node in release.group.nodes)
