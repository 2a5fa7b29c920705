"""Collects `*.trial.yaml`, and has fixtures that start a server, a mock or a proxy."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

import pytest

from ._running import Running, Word, mock, proxy, server
from ._suites import SuiteFile, option_names

ARGS_HELP = "more words for `seatrial test`, such as --against staging"
# Each file is a run of its own here.
FOR_WHOLE_RUNS = {"--shard", "--min-coverage", "--report", "--record", "--watch", "-w"}


class Starter(Protocol):
    def __call__(self, *words: Word) -> Running: ...


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("seatrial_args", ARGS_HELP, type="args")
    parser.getgroup("seatrial").addoption("--seatrial-args", default="", metavar="WORDS", help=ARGS_HELP)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "seatrial: a test of a *.trial.yaml suite")
    for name in option_names(config) & FOR_WHOLE_RUNS:
        raise pytest.UsageError(
            f"{name} is for a whole run: use `seatrial test`, or pytest's -n and --junitxml"
        )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> SuiteFile | None:
    is_suite = file_path.name.lower().endswith((".trial.yaml", ".trial.yml"))
    return SuiteFile.from_parent(parent, path=file_path) if is_suite else None


def _stopped_after_test(start: Callable[..., Running], config: pytest.Config) -> Iterator[Starter]:
    with ExitStack() as started:
        yield lambda *words: started.enter_context(start(*words, cwd=config.rootpath))


@pytest.fixture
def seatrial_server(pytestconfig: pytest.Config) -> Iterator[Starter]:
    """Starts an HTTP server with the words of `seatrial with`. If it crashes, the test has an error."""
    yield from _stopped_after_test(server, pytestconfig)


@pytest.fixture
def seatrial_mock(pytestconfig: pytest.Config) -> Iterator[Starter]:
    """Starts `seatrial mock` with these words. If a call has no reply, the test has an error."""
    yield from _stopped_after_test(mock, pytestconfig)


@pytest.fixture
def seatrial_proxy(pytestconfig: pytest.Config) -> Iterator[Starter]:
    """Starts `seatrial proxy` with these words. If the server breaks a rule, the test has an error."""
    yield from _stopped_after_test(proxy, pytestconfig)
