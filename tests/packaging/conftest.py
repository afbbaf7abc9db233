import os
from pathlib import Path
from typing import Iterator

import pytest

from fleet import Fleet, Programs
from roots import output_of


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--stages", default="", help="arguments for tests/run in the bare root; by default it runs whole")
    parser.addoption("--deb", type=Path, help="test this package, and build none")


@pytest.fixture
def fleet(tmp_path: Path) -> Iterator[Fleet]:
    with Fleet(tmp_path) as fleet:
        yield fleet
        print(fleet.logs(30))


def from_conda_forge(name: str, *packages: str) -> Path:
    prefix = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "picket" / name
    if not (prefix / "bin").exists():
        output_of("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix


@pytest.fixture(scope="session")
def tools() -> Path:
    """The directory of the programs for Kubernetes and Compose."""
    return from_conda_forge("kubernetes", "docker-compose", "etcd", "kubernetes-client", "kubernetes-helm",
                            "kubernetes-server") / "bin"


@pytest.fixture(scope="session")
def valkey_image() -> Path:
    return from_conda_forge("servers/valkey-9", "valkey-server=9")


@pytest.fixture(scope="session")
def busybox_image(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Debian's Redis, with BusyBox's shell and tools ahead of Debian's, as in an Alpine image."""
    programs = tmp_path_factory.mktemp("busybox") / "bin"
    programs.mkdir()
    programs.parent.chmod(0o755)
    output_of("busybox", "--install", "-s", programs)
    return programs.parent


@pytest.fixture(scope="session")
def picket_image(tmp_path_factory: pytest.TempPathFactory) -> Path:
    output_of("deploy/build")
    image = tmp_path_factory.mktemp("picket")
    image.chmod(0o755)
    output_of("install", "-D", "-t", image / "bin", Programs.picket, Programs().picketctl,
              "deploy/container/picket-health")
    return image
