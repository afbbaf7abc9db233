"""What `meson install` puts in place. The package and the running service are tested in tests/packaging."""

import re
import subprocess

import pytest


def output_of(*argv):
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def prefix(programs, tmp_path_factory):
    staged = tmp_path_factory.mktemp("staged")
    output_of("meson", "install", "--no-rebuild", "-C", programs.picket.parents[1], "--destdir", staged)
    return staged / "usr/local"


def test_the_units_have_an_exposure_under_two(prefix):
    for unit in "picket.service", "picket@.service":
        report = output_of("systemd-analyze", "security", "--offline=true", prefix / "lib/systemd/system" / unit)
        assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) < 2.0


def test_the_man_pages_hold_the_help_and_draw_no_warning(prefix):
    for page, words in ("man8/picket.8", "down-after-milliseconds"), ("man1/picketctl.1", "--dry-run"):
        assert output_of("groff", "-man", "-ww", "-z", prefix / "share/man" / page) == ""
        assert words in output_of("groff", "-man", "-Tascii", "-P-cbou", prefix / "share/man" / page)


def test_bash_completes_commands_and_their_options(prefix):
    def completions(*words):
        script = '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); "_$1" "$1" "${!#}"; echo "${COMPREPLY[*]}"'
        return output_of("bash", "-c", script, prefix / "share/bash-completion/completions" / words[0], *words).split()

    assert completions("picket", "--exp") == ["--export-stock"]
    assert completions("picketctl", "-p", "1", "sw") == ["switchover"]
    assert completions("picketctl", "switchover", "--fo") == ["--force"]
    assert completions("picketctl", "hold", "--fo") == ["--for"]


def test_the_sample_is_accepted_and_so_is_every_setting_that_it_suggests(fleet, prefix):
    output_of(prefix / "bin/picket", "--check", prefix / "share/picket/sentinel.conf")
    tls = fleet.use_tls()
    etc = fleet.directory
    for name, text in {"redis.password": "a", "picket.password": "b", "slack-url": "http://127.0.0.1/hook",
                       "picket.crt": tls.cert.read_text(), "picket.key": tls.key.read_text(),
                       "ca.crt": tls.ca.read_text()}.items():
        (etc / name).write_text(text)
    text, count = re.subn(r"(?m)^#(?=\S)", "", (prefix / "share/picket/sentinel.conf").read_text())
    assert count > 10
    (etc / "sentinel.conf").write_text(text.replace("/etc/picket", str(etc)))
    output_of(prefix / "bin/picket", "--check", etc / "sentinel.conf")
