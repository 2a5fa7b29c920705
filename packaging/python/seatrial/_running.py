"""Something that listens for as long as its stdin is open, so that it ends even if this process is killed."""

import re
import subprocess
import sys
import tempfile
import time
from os import PathLike
from pathlib import Path

from ._binary import binary

Word = str | PathLike[str]

# seatrial has deadlines of its own. These are for when it is itself stuck.
START_SECONDS = 600
STOP_SECONDS = 30
POLL_SECONDS = 0.01
LISTENING = re.compile(r"^seatrial: listening on (\S+?),?\s", re.MULTILINE)
HOLD = """
import os, sys
print("seatrial: listening on", os.environ["SEATRIAL_URL"], flush=True)
sys.stdin.read()
"""


class SeatrialError(AssertionError):
    """It did not start, or it ended with a verdict other than a pass. The message is what it printed."""


class Running:
    """A server, mock or proxy at `url`. As a context manager it is stopped on the way out."""

    url: str

    def __init__(self, *words: Word, cwd: Word | None = None) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="seatrial-")
        self._log = Path(self._folder.name, "log")
        # A file, unlike a pipe, never fills up.
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [binary(), *words], cwd=cwd, stdin=subprocess.PIPE, stdout=log, stderr=log
            )
        try:
            self.url = self._await_url()
        except BaseException:
            self._process.terminate()
            self._end()
            raise

    def _await_url(self) -> str:
        deadline = time.monotonic() + START_SECONDS
        while not (found := LISTENING.search(self._output())):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise SeatrialError(f"it did not start:\n{self._output()}")
            time.sleep(POLL_SECONDS)
        return found[1]

    def _output(self) -> str:
        return self._log.read_text(encoding="utf-8", errors="replace")

    def _end(self) -> str:
        try:
            self._process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        with self._folder:
            return self._output()

    def stop(self) -> None:
        """Raises `SeatrialError` if the server crashed or broke a rule, or the mock had no reply."""
        if self._log.exists():
            output = self._end()
            if self._process.returncode != 0:
                raise SeatrialError(f"seatrial exited with {self._process.returncode}:\n{output}")

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def server(*words: Word, cwd: Word | None = None) -> Running:
    """Starts an HTTP server. The words are those of `seatrial with`, such as "-s", "orders-http"."""
    return Running("with", *words, "--", sys.executable, "-I", "-c", HOLD, cwd=cwd)


def mock(*words: Word, cwd: Word | None = None) -> Running:
    """The words are those of `seatrial mock`: its files, and options such as "--fault"."""
    return Running("mock", "--listen", "0", "--until-stdin-closes", *words, cwd=cwd)


def proxy(*words: Word, cwd: Word | None = None) -> Running:
    """The words are those of `seatrial proxy`: its options, and the server."""
    return Running("proxy", "--listen", "0", "--until-stdin-closes", *words, cwd=cwd)
