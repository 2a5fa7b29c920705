"""Suites as pytest's items. The binary lists the tests, runs them and words their failures."""

import json
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import pytest

from ._binary import binary

Case = dict[str, Any]
# Beyond this many, the lines of a file might not fit on a command line.
MOST_LINES = 500


@dataclass
class Result:
    status: str
    details: str


def options_of(config: pytest.Config) -> list[str]:
    return [*config.getini("seatrial_args"), *shlex.split(config.getoption("seatrial_args"))]


def option_names(config: pytest.Config) -> set[str]:
    return {word.split("=")[0] for word in takewhile(lambda word: word != "--", options_of(config))}


def text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode("utf-8", "replace")


class SuiteFile(pytest.File):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.cases: list[Case] = []
        self.results: dict[int, Result] = {}

    def seatrial(self, *words: str) -> subprocess.CompletedProcess[str]:
        """Closing its stdin stops it in good order, with teardowns, however pytest ends."""
        own = ["test", "--format", "json", "--until-stdin-closes", *words]
        command = [str(binary()), *own, *options_of(self.config)]
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            folder = self.config.rootpath
            process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=out, stderr=err)
            try:
                process.wait()
            finally:
                process.communicate()
            return subprocess.CompletedProcess(command, process.returncode, text_of(out), text_of(err))

    def collect(self) -> Iterator["SuiteTest"]:
        listed = self.seatrial("--list", "--allow-empty", str(self.path))
        if listed.returncode != 0:
            raise self.CollectError(
                f"{listed.stderr}(seatrial ran in pytest's rootdir, {self.config.rootpath})"
            )
        self.cases = json.loads(listed.stdout)["cases"]
        varying = [key for key in ("server", "revision") if len({case[key] for case in self.cases}) > 1]
        uses: Counter[str] = Counter()
        for place, case in enumerate(self.cases):
            setting = "-".join(case[key] for key in varying)
            name = case["name"].replace("::", ":") + (f"[{setting}]" if setting else "")
            uses[name] += 1
            yield SuiteTest.from_parent(
                self, name=name if uses[name] == 1 else f"{name} ({uses[name]})", place=place
            )

    def result_of(self, item: "SuiteTest") -> Result:
        """Tests that share a server run together, in order, when the first of them is due."""
        if item.place not in self.results:
            is_alone = item.case["isolated"] and hasattr(self.config, "workerinput")
            chosen = [
                other for other in self.session.items if isinstance(other, SuiteTest) and other.parent is self
            ]
            due = [
                other
                for other in chosen
                if other is not item
                and other.place not in self.results
                and not other.get_closest_marker("skip")
            ]
            self.run([item] if is_alone else [item, *due])
        return self.results.pop(item.place)

    def run(self, items: list["SuiteTest"]) -> None:
        """The first of `items` is the one that is due."""
        servers = {case["server"] for case in self.cases}
        wanted = {item.place for item in items}
        is_whole = all(case["skip"] or place in wanted for place, case in enumerate(self.cases))
        naming = []
        if len(servers) > 1 and not is_whole and not option_names(self.config) & {"-s", "--server", "--all"}:
            server = items[0].case["server"]
            items = [item for item in items if item.case["server"] == server]
            servers, naming = {server}, [f"--server={server}"]
        lines = {item.case["line"] for item in items}
        if is_whole or len(lines) > MOST_LINES:
            lines, selection = {case["line"] for case in self.cases}, [str(self.path), *naming]
        else:
            selection = [*(f"{self.path}:{line}" for line in lines), *naming]
        places = [
            place
            for place, case in enumerate(self.cases)
            if case["line"] in lines and case["server"] in servers
        ]
        with tempfile.TemporaryDirectory() as folder:
            junit, text = Path(folder, "junit.xml"), Path(folder, "report.txt")
            ran = self.seatrial(*selection, f"--report=junit={junit}", f"--report=text={text}")
            report = json.loads(ran.stdout) if ran.stdout else {"cases": []}
            cases: list[Case] = report["cases"]
            if [case["name"] for case in cases] != [self.cases[place]["name"] for place in places]:
                why = ran.stderr or "the suite has changed since it was collected"
                self.results |= {item.place: Result("error", why) for item in items}
                return
            details = [element.findtext("failure") for element in ElementTree.parse(junit).iter("testcase")]
            whole = text.read_text(encoding="utf-8")
        headline = next((f"{finding['message']}\n" for finding in report["findings"]), "")
        results = {}
        for place, case, detail in zip(places, cases, details, strict=False):
            # pytest's summary shows the first line.
            if case["status"] == "error":
                detail = headline + whole
            elif detail and case.get("failures"):
                detail = f"{case['failures'][0]['message']}\n{detail}"
            results[place] = Result(case["status"], detail or case.get("reason", ""))
        # Such as a rule that the server broke outside any test.
        if ran.returncode not in (0, 2) and all(
            result.status in ("passed", "skipped") for result in results.values()
        ):
            results[items[0].place] = Result("failed", headline + whole)
        self.results |= {item.place: results[item.place] for item in items}


class SuiteTest(pytest.Item):
    def __init__(self, *, place: int, parent: SuiteFile, **arguments: Any) -> None:
        super().__init__(parent=parent, **arguments)
        self.suite, self.place, self.case = parent, place, parent.cases[place]
        self.add_marker("seatrial")
        for tag in self.case["tags"]:
            self.add_tag(tag)
        if self.case["skip"]:
            self.add_marker(pytest.mark.skip(reason=self.case["skip"]))
        if not self.case["isolated"] and self.config.pluginmanager.hasplugin("xdist"):
            self.add_marker(pytest.mark.xdist_group(parent.nodeid))

    def add_tag(self, tag: str) -> None:
        self.extra_keyword_matches.add(tag)
        name = "".join(sign if sign.isalnum() or sign == "-" else "_" for sign in tag).lstrip("_")
        known = [line.split(":")[0] for line in self.config.getini("markers")]
        # A tag only labels a test, so it must not be a mark that takes arguments and acts, such as `timeout`.
        if name and not any(line.startswith(f"{name}(") for line in known):
            if name not in known:
                self.config.addinivalue_line("markers", f"{name}: a tag of a seatrial suite")
            self.add_marker(name)

    def runtest(self) -> None:
        result = self.suite.result_of(self)
        if result.status == "skipped":
            pytest.skip(result.details)
        if result.status != "passed":
            pytest.fail(result.details, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case["line"] - 1, self.name
