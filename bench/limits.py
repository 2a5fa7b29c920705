"""Each limit, passed under a cap on memory: what seatrial says, and how much it takes."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import heading, row

CAP = 1 << 30
PATIENCE_SECONDS = 120
SERVER = ["--", os.path.realpath(sys.executable), str(Path(__file__).resolve().with_name("hostile.py"))]
CALL, LIST = ["call", "t", *SERVER], ["list", "tools", *SERVER]
ASKING = {"resultType": "input_required", "requestState": "again"}
ASKER = ["--", "scripted-fixture", json.dumps({"on": {"tools/call": [{"succeed": ASKING}]}})]

# A title, the arguments, the exit code, and words that have to be on stderr.
TRIALS: list[tuple[str, list[str], int, str]] = [
    ("A message of 63 MiB", [*CALL, "largest"], 0, ""),
    ("A message without end", [*CALL, "endless"], 1, "limits/message"),
    ("Just under 2 million values", [*CALL, "most values"], 0, ""),
    ("31 million values", [*CALL, "too many values"], 1, "limits/message"),
    ("Nested a million deep", [*CALL, "depth"], 1, "limits/message"),
    ("Pages without end", [*LIST, "pages"], 1, "past 10000 pages"),
    ("The same, 1,000 tools each", [*LIST, "items"], 1, "past 100000 items"),
    ("The same, 1 MiB of text each", [*LIST, "listing"], 1, "past 128 MiB"),
    ("The same, 200,000 values each", [*LIST, "dense listing"], 1, "past 128 MiB"),
    ("Input rounds without end", ["call", "echo", "message=a", *ASKER], 1, "limits/input-rounds"),
    ("2 GiB on stderr, in one line", [*CALL, "stderr"], 0, ""),
    ("A schema of 400,000 values", [*CALL, "schema"], 0, "limits/schema"),
    ("References that double 60 times", [*CALL, "references"], 0, ""),
    ("A pattern that backtracks", [*CALL, "pattern"], 0, "limits/schema"),
    ("A suite of 4 GiB", ["test", "huge.trial.yaml"], 2, "32 MiB"),
    ("A suite of 31 MiB, all values", ["test", "dense.trial.yaml"], 2, "2 million values"),
    ("A config of 31 MiB, all values", ["list", "--config", "dense.json"], 2, "2 million values"),
    ("Under 1 MiB of TOML, all tables", ["list", "--config", "dense.toml"], 2, "server"),
    ("Aliases that double 60 times", ["test", "aliases.trial.yaml"], 2, "expand too far"),
    ("Entities that double 60 times", ["eval", "entities.xml", *SERVER, "none"], 2, "expand to more"),
]


def write_files() -> None:
    with open("huge.trial.yaml", "wb") as sparse:
        sparse.truncate(4 << 30)
    for name in "dense.trial.yaml", "dense.json":
        with open(name, "w") as dense:
            dense.writelines(['{"a": [', *["0," * (1 << 19)] * 31, "0]}"])
    Path("dense.toml").write_text("".join(f"k{n}{'.a' * 60}=0\n" for n in range(8000)))
    aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    Path("aliases.trial.yaml").write_text(f"a0: &a0 tea\n{aliases}")
    entities = "".join(f'<!ENTITY a{n + 1} "&a{n};&a{n};">' for n in range(60))
    pair = "<qa_pair><question>&a60;</question><answer>a</answer></qa_pair>"
    Path("entities.xml").write_text(
        f'<!DOCTYPE e [<!ENTITY a0 "tea">{entities}]><evaluation>{pair}</evaluation>'
    )


def peak_mib(pid: int) -> int:
    """Of that process alone, where the count of a wait would take in its server."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return max((int(line.split()[1]) >> 10 for line in lines if line.startswith("VmHWM")), default=0)


def has_held(title: str, words: list[str], code: int, says: str) -> bool:
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        run = subprocess.Popen(
            ["seatrial", *words],
            stdout=subprocess.DEVNULL,
            stderr=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        )
        while run.poll() is None:
            peak = max(peak, peak_mib(run.pid))
            if time.perf_counter() - started > PATIENCE_SECONDS:
                run.kill()
            time.sleep(0.001)
        took = (time.perf_counter() - started) * 1000
        output.seek(0)
        said = output.read()
    row([title, run.returncode, took, f"{peak} MiB"])
    if run.returncode != code or says.encode() not in said:
        print(f"It should exit with {code} and say {says!r}, but said {said[-600:]!r}")
        return False
    return True


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_files()
        heading(["Input", "Exit code", "Time", "Peak memory"])
        failures = [trial for trial in TRIALS if not has_held(*trial)]
    sys.exit(1 if failures else 0)
