"""Installing, starting and stopping, for the runners. Every wait has a deadline."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

REAL = Path(__file__).resolve().parents[1]
INSTALLED = Path(os.environ.get("CARGO_TARGET_DIR") or REAL.parents[1] / "target").resolve() / "real-servers"


class Failure(Exception):
    pass


class Process:
    """A command in a process group of its own, so that what it starts ends with it."""

    def __init__(self, *command):
        self.command = [str(word) for word in command]
        # Files, unlike pipes, never fill up.
        self.stdout, self.stderr = (tempfile.NamedTemporaryFile() for _ in range(2))
        self.child = subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            stdout=self.stdout,
            stderr=self.stderr,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # SIGTERM first, which lets seatrial end its own servers and finish its files.
        self.child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(15)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()

    def output(self):
        return Path(self.stdout.name).read_text(errors="replace")

    def errors(self):
        return Path(self.stderr.name).read_text(errors="replace")

    def failure(self, what):
        return Failure(f"{what}: {' '.join(self.command)}\n{self.output()[-2000:]}{self.errors()[-4000:]}")

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise self.failure("did not start listening")
            time.sleep(0.02)
        return value


def run(*command, seconds, codes=(0,)):
    """Run a command to its end, and give its stdout."""
    with Process(*command) as process:
        try:
            code = process.child.wait(seconds)
        except subprocess.TimeoutExpired:
            raise process.failure(f"still running after {seconds} s") from None
        if code not in codes:
            raise process.failure(f"exit code {code}")
        return process.output()


def install(*names):
    run(REAL / "install", INSTALLED, *names, seconds=900)


def http_server(name):
    """Serve an installed TypeScript server on a free port, and give its URL."""
    return serving("node", INSTALLED / name / "server.mjs", "http")


@contextmanager
def serving(*command):
    """Run a command with a free port as its last word, and give its URL."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with Process(*command, port) as server:
        server.wait_until(is_listening)
        yield f"http://127.0.0.1:{port}/mcp"


@contextmanager
def listening(seatrial, verb, *arguments):
    """Serve `proxy` or `mock` on a free port, and give its URL."""
    with Process(seatrial, verb, "--listen", "0", *arguments) as process:
        yield process.wait_until(lambda: re.search(r"listening on (\S+/mcp)", process.errors()))[1]
    # Anything else means that it ended early, or did not clean up in time.
    if process.child.returncode != 128 + signal.SIGTERM:
        raise process.failure(f"exit code {process.child.returncode}")


def main(check):
    """Run `check`, which is given a scratch folder and yields problems."""
    sys.stdout.reconfigure(line_buffering=True)
    # Unwinding is what stops the children.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    count = 0
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for problem in check(Path(scratch)):
                count += 1
                print(f"FAILED {problem}")
    except (Failure, OSError) as failure:
        sys.exit(f"FAILED {failure}")
    sys.exit(f"{count} failed" if count else 0)
