"""Puts a server of the Python SDK behind `mock-auth`, and gets in with that SDK's client and with ours."""

import argparse
import json
import os
import re
import shlex
import sys

from processes import INSTALLED, REAL, Process, install, main, run, serving


def check(scratch):
    install("python-2")
    python, folder = INSTALLED / "python-2/venv/bin/python", INSTALLED / "python-2"
    os.environ["XDG_STATE_HOME"] = str(scratch)
    os.environ["BROWSER"] = shlex.join([sys.executable, "-B", str(REAL / "runners/adapter.py")])
    os.environ["SEATRIAL_CLIENT_SECRET"] = "open-sesame"
    os.environ["no_proxy"] = "127.0.0.1"

    def seatrial(*words, code=0):
        return run(options.seatrial, *words, seconds=120, codes=(code,))

    with Process(options.seatrial, "mock-auth", "--user", "ada", "--client", "ci:open-sesame") as authority:
        issuer = authority.wait_until(lambda: re.search(r"listening on (\S+)\n", authority.errors()))[1]
        with serving(python, folder / "protected.py", issuer) as url:
            seen = {
                "the SDK's client": run(python, folder / "login.py", url, seconds=60).split(),
                "client credentials": seatrial("call", url, "whoami", "--client-id", "ci").split(),
            }
            seatrial("login", url)
            seen["our login"] = seatrial("call", url, "whoami").split()
            findings = json.loads(seatrial("check", url, "--format", "json"))["findings"]
            seen["check"] = [
                f["rule"] for f in findings if f["rule"][:5] == "auth/" and f["severity"] != "note"
            ]
            seatrial("logout", url)
            seatrial("call", url, "whoami", code=3)
    wanted = {
        "the SDK's client": ["ada", "ada", "True"],
        "client credentials": ["ci"],
        "our login": ["ada"],
        "check": [],
    }
    for name, value in wanted.items():
        if seen[name] == value:
            print(f"ok {name}")
        else:
            yield f"{name}: {seen[name]}, not {value}"


parser = argparse.ArgumentParser(prog="oauth", description=__doc__)
parser.add_argument("seatrial", type=os.path.abspath, help="the binary")
options = parser.parse_args()
main(check)
