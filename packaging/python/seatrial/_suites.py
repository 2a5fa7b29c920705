"""Suites as pytest's items. The binary lists the tests, runs them and words their failures."""

import json
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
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


class SuiteFile(pytest.File):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.cases: list[Case] = []
        self.results: dict[int, Result] = {}

    def seatrial(self, *words: str) -> subprocess.CompletedProcess[str]:
        options = [*self.config.getini("seatrial_args"), *shlex.split(self.config.getoption("seatrial_args"))]
        command = [str(binary()), "test", "--format", "json", *words, *options]
        return subprocess.run(
            command,
            cwd=self.config.rootpath,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    def collect(self) -> Iterator["SuiteTest"]:
        listed = self.seatrial("--list", str(self.path))
        if listed.returncode != 0:
            raise self.CollectError(listed.stderr)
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
            due = [other for other in chosen if other.place not in self.results]
            self.run([item] if is_alone else due or [item])
        return self.results.pop(item.place)

    def run(self, items: list["SuiteTest"]) -> None:
        lines = {item.case["line"] for item in items}
        lines = lines if len(lines) <= MOST_LINES else {case["line"] for case in self.cases}
        places = [place for place, case in enumerate(self.cases) if case["line"] in lines]
        selection = (
            [str(self.path)] if len(places) == len(self.cases) else [f"{self.path}:{line}" for line in lines]
        )
        with tempfile.TemporaryDirectory() as folder:
            junit, text = Path(folder, "junit.xml"), Path(folder, "report.txt")
            ran = self.seatrial(*selection, f"--report=junit={junit}", f"--report=text={text}")
            cases: list[Case] = json.loads(ran.stdout)["cases"] if ran.stdout else []
            if [case["name"] for case in cases] != [self.cases[place]["name"] for place in places]:
                why = ran.stderr or "the suite has changed since it was collected"
                self.results |= {item.place: Result("error", why) for item in items}
                return
            details = [element.findtext("failure") for element in ElementTree.parse(junit).iter("testcase")]
            whole = text.read_text(encoding="utf-8")
        results = {
            place: Result(
                case["status"], whole if case["status"] == "error" else detail or case.get("reason", "")
            )
            for place, case, detail in zip(places, cases, details, strict=False)
        }
        # Such as a rule that the server broke outside any test.
        if ran.returncode not in (0, 2) and all(
            result.status in ("passed", "skipped") for result in results.values()
        ):
            results[items[-1].place] = Result("failed", whole)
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
        # A tag only labels a test, so it must not act as one of pytest's own marks.
        if name and name not in ("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings"):
            if not any(line.split(":")[0] == name for line in self.config.getini("markers")):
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
