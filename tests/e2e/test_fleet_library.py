"""The checks that the fleet library makes for every other test can fail."""

import sys
from pathlib import Path

import pytest

from fleet import Fleet, wait_for


def test_a_process_that_exits_unasked_is_a_fault(tmp_path):
    with pytest.raises(AssertionError, match="exited by itself with status 3"), Fleet(tmp_path) as fleet:
        process = fleet.process("quitter", ["sh", "-c", "exit 3"])
        wait_for(lambda: not process.running, "it to exit")


def test_an_unclean_stop_is_a_fault(tmp_path):
    with pytest.raises(AssertionError, match="did not stop cleanly"), Fleet(tmp_path) as fleet:
        fleet.process("sleeper", ["sleep", 600]).must_stop_cleanly = True


@pytest.mark.parametrize("sanitizer, body", [("address", "return malloc(8) == 0;"),
                                             ("undefined", "return 1 << (count + 40);")])
def test_a_sanitizer_report_is_a_fault(tmp_path, sanitizer, body):
    source = tmp_path / "bug.c"
    source.write_text("#include <stdlib.h>\nint main(int count, char **words) { " + body + " }\n")
    with pytest.raises(AssertionError, match="LeakSanitizer|runtime error"), Fleet(tmp_path) as fleet:
        fleet.process("cc", ["cc", "-fno-builtin", f"-fsanitize={sanitizer}", source, "-o", "../bug"]).wait_exit()
        fleet.process("bug", [tmp_path / "bug"]).wait_exit()


def test_children_die_with_a_parent_that_is_killed(fleet):
    script = ("import fleet, pathlib, signal; "
              "print('child', fleet.Fleet(pathlib.Path.cwd()).node().pid, flush=True); signal.pause()")
    parent = fleet.process("parent", ["env", f"PYTHONPATH={Path(__file__).parents[1]}", sys.executable, "-c", script])
    child = Path("/proc", parent.wait_for_log(r"child (\d+)\n")[1])
    assert (child / "exe").exists()

    parent.kill()

    wait_for(lambda: not (child / "exe").exists(), "the child to die")
