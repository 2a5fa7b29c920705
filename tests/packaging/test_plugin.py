"""The pytest plugin, from the installed wheel. ORDERS names a server."""

import os
import signal
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest
import seatrial

ORDERS = os.environ["ORDERS"]
SUITE = """tests:
  - {name: makes one, call: orders_create, args: {item: tea, email: a}}
  - {name: finds it, call: orders_get, args: {id: 1}, tags: [slow, "needs:db", xfail]}
  - {name: is wrong, list: tools, expect: {names: [a]}}
  - {name: waits, list: tools, skip: not yet}
"""


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def project(pytester):
    pytester.makefile(".yaml", seatrial=f"servers: {{orders: {{command: {sys.executable} {ORDERS}}}}}")
    pytester.makeini("[pytest]\naddopts = --strict-markers")
    (pytester.path / "a.trial.yaml").write_text(SUITE)
    return pytester


@pytest.mark.parametrize("words", [[], ["-n", "2"], ["-n", "2", "--dist", "loadgroup"]])
def test_tests_that_share_a_server_keep_their_order(project, words):
    ran = project.runpytest_subprocess(*words)
    ran.assert_outcomes(passed=2, failed=1, skipped=1)
    ran.stdout.fnmatch_lines(["*a.trial.yaml:4*", "*names does not match*"])


def test_only_what_is_selected_runs(project):
    project.runpytest_subprocess("-k", "makes or finds").assert_outcomes(passed=2, deselected=2)
    project.runpytest_subprocess("-m", "slow and needs_db").assert_outcomes(failed=1, deselected=3)
    project.runpytest_subprocess("-m", "not seatrial").assert_outcomes(deselected=4)


def test_isolated_tests_on_each_server_spread_over_workers(project):
    suite = "isolation: test\nserver: [orders, {name: b, command: nothing-here}]\n"
    (project.path / "a.trial.yaml").write_text(suite + "tests:\n  - list: tools\n  - list: tools\n")
    ran = project.runpytest_subprocess("-n", "2", "-rA")
    ran.assert_outcomes(passed=2, failed=2)
    assert (
        "PASSED a.trial.yaml::list tools[orders] (2)" in ran.stdout.str()
        and "process/starts" in ran.stdout.str()
    )


def test_a_mistake_and_a_fault_outside_any_test_do_not_pass(project):
    noisy = f"--seatrial-args=-- sh -c 'echo hello; exec {sys.executable} {ORDERS}'"
    ran = project.runpytest_subprocess("-k", "makes", noisy)
    ran.assert_outcomes(failed=1, deselected=3)
    ran.stdout.fnmatch_lines(["*stdout-only-messages*"])
    (project.path / "a.trial.yaml").write_text("tests:\n  - lsit: tools\n")
    ran = project.runpytest_subprocess()
    ran.assert_outcomes(errors=1)
    ran.stdout.fnmatch_lines(["*a.trial.yaml:2*"])


def test_skipped_tests_hide_no_fault_and_stop_no_other_file(project):
    (project.path / "a.trial.yaml").write_text("tests:\n- list: tools\n- {list: tools, skip: later}\n")
    (project.path / "b.trial.yaml").write_text("skip: later\ntests:\n- list: tools\n")
    project.runpytest_subprocess().assert_outcomes(passed=1, skipped=2)
    noisy = f"--seatrial-args=-- sh -c 'echo hello; exec {sys.executable} {ORDERS}'"
    project.runpytest_subprocess(noisy).assert_outcomes(failed=1, skipped=2)
    assert project.runpytest_subprocess("--seatrial-args=--shard 1/2").ret == pytest.ExitCode.USAGE_ERROR


def test_a_deselected_server_is_not_started_and_a_tag_is_no_plugins_mark(project):
    project.makeconftest(
        """
        def pytest_configure(config):
            config.addinivalue_line("markers", "timeout(seconds): stops a test")

        def pytest_runtest_setup(item):
            assert not item.get_closest_marker("timeout")
        """
    )
    suite = "server: [orders, {name: b, command: touch started}]\ntests: [{list: tools, tags: timeout}]"
    (project.path / "a.trial.yaml").write_text(suite)
    project.runpytest_subprocess("-k", "orders").assert_outcomes(passed=1, deselected=1)
    assert not (project.path / "started").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_teardown_runs_however_pytest_ends(project, number):
    server = f"sh -c 'tee heard | grep --line-buffered -v orders_get | {sys.executable} {ORDERS}'"
    step = "{call: orders_get, timeout: 5m, teardown: [{call: orders_track, expect: {error: any}}]}"
    (project.path / "a.trial.yaml").write_text(f"server:\n  command: {server}\ntests: [{step}]")
    heard = project.path / "heard"
    with subprocess.Popen([sys.executable, "-m", "pytest"], stdout=subprocess.DEVNULL) as running:
        eventually(lambda: heard.exists() and "orders_get" in heard.read_text())
        running.send_signal(number)
    eventually(lambda: "orders_track" in heard.read_text())


def test_a_mock_says_why_it_did_not_start_or_had_no_reply(tmp_path):
    with pytest.raises(seatrial.SeatrialError, match="absent.yaml"):
        seatrial.mock(tmp_path / "absent.yaml")
    (tmp_path / "stub.yaml").write_text("tools: {a: {when: {n: 1}, text: one}}")
    with (
        pytest.raises(seatrial.SeatrialError, match="unmatched-call"),
        seatrial.mock(tmp_path / "stub.yaml") as mock,
    ):
        subprocess.run([seatrial.binary(), "call", mock.url, "a", "n=2"], capture_output=True)


@pytest.mark.parametrize(
    "start",
    [
        f"proxy('--', sys.executable, {ORDERS!r})",
        "server('--start', sys.executable + ' -m http.server -b 127.0.0.1 {{port}}')",
    ],
)
def test_nothing_outlives_a_killed_pytest(start):
    code = f"import os, seatrial, sys; held = seatrial.{start}; print(held.url, flush=True)"
    code += "; os.kill(os.getpid(), 9)"
    port = urlsplit(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip()
    ).port

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    eventually(is_closed)
