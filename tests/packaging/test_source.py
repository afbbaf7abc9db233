"""Installing from a git URL, by the commands of docs/install.md."""

import pytest

from roots import Root, blocks

FAILOVER = """
cd "$(mktemp -d)"
wait_for() { until eval "$1"; do ((SECONDS < 90)); sleep 0.3; done; }
redis-server --port 6379 >6379.log & primary=$!
redis-server --port 6380 --replicaof 127.0.0.1 6379 >6380.log &
for port in 26379 26380 26381; do
    cp /usr/local/share/picket/sentinel.conf $port.conf
    picket $port.conf --port $port >$port.log &
done
wait_for 'picketctl status main >status && grep -q "3 of 3" status'
redis-cli <<<$'SET key kept\\nWAIT 1 0'
kill -9 $primary
wait_for '[[ $(redis-cli -p 26379 SENTINEL GET-MASTER-ADDR-BY-NAME main) == *6380 ]]'
echo "$(id -un) found $(redis-cli -p 6380 GETSET key new)"
"""


@pytest.fixture(scope="module")
def root() -> Root:
    root = Root("source")
    root.install("git")
    root.add_checkout("/origin")
    root.run("git clone file:///origin /picket")
    root.run(blocks("install.md", "From source")[0], cwd="/picket")
    root.run("rm -r /origin /picket")
    root.install("iproute2", "redis-server", "systemd")
    return root


def test_it_fails_over_as_nobody_with_the_checkout_gone(root: Root) -> None:
    root.write("/tmp/failover", FAILOVER)
    output = root.run("unshare --net sh -c 'ip link set lo up && "
                      "setpriv --reuid nobody --regid nogroup --clear-groups bash -e /tmp/failover'")
    assert "nobody found kept" in output


def test_the_user_and_the_units_are_in_place(root: Root) -> None:
    root.run(blocks("install.md", "From source")[1])
    assert root.run("stat -c '%G %a' /etc/picket") == "picket 750\n"
    root.run("systemctl enable picket picket@more")


@pytest.mark.parametrize("program", ["picket", "picketctl"])
def test_the_programs_are_hardened(root: Root, program: str) -> None:
    described = root.run(f"readelf --wide --dynamic --segments --dyn-syms /usr/local/bin/{program}")
    for mark in "NOW PIE", "GNU_RELRO", "__stack_chk_fail", "printf_chk":
        assert mark in described
    assert " RWE " not in described


def test_fish_and_zsh_complete(root: Root) -> None:
    root.install("fish", "zsh")
    for typed, completed in ("picket --exp", "--export-stock"), ("picketctl sw", "switchover"):
        assert root.run(f"XDG_DATA_DIRS=/usr/local/share fish -c \"complete -C '{typed}'\"").split() == [completed]
    # zsh completes only at a terminal, so its function is called with a compadd that prints.
    offered = root.run("""zsh -c 'compadd() { print -- $@ }; autoload _picket
                          words=(picketctl hold -) CURRENT=3 PREFIX=- service=picketctl; _picket'""").split()
    assert "--for" in offered and "--force" not in offered
