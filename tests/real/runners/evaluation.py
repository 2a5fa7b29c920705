"""`eval` against llama.cpp's server, which LLAMA_SERVER names. The model comes from Hugging Face."""

import json
import os
import sys
import urllib.request
from contextlib import suppress

from processes import INSTALLED, REAL, Process, install, main, run, serving

SEATRIAL = os.path.abspath(sys.argv[1])
TASKS = REAL.parents[1] / "examples/orders/orders.eval.yaml"
LOCAL = INSTALLED / "local-model"


def is_ready(base):
    with suppress(OSError):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{base}/health", timeout=5)


def evaluate(*options):
    limits = ["--tool", "orders_create", "--max-tokens", "200", "--max-turns", "3", "--min-accuracy", "0"]
    return json.loads(run(SEATRIAL, "eval", TASKS, *limits, "--format", "json", *options, seconds=900))[
        "stats"
    ]


def check(scratch):
    install("local-model")
    weights = LOCAL / "model.gguf"
    if not weights.exists():
        run(LOCAL / "venv/bin/python", LOCAL / "convert.py", weights, seconds=900)
    server = [
        os.environ.get("LLAMA_SERVER", "llama-server"),
        "-m",
        weights,
        "-c",
        "8192",
        "--host",
        "127.0.0.1",
    ]
    template = ["--jinja", "--chat-template-file", REAL / "local-model/tools.jinja"]
    with serving(*server, *template, "--port") as url, Process("sleep", "120") as patience:
        base = url.removesuffix("/mcp")
        patience.wait_until(lambda: is_ready(base))
        for provider in ("openai", "anthropic"):
            recording = scratch / f"{provider}.jsonl"
            model = [
                "--provider",
                provider,
                "--model",
                "smollm2",
                "--base-url",
                f"{base}/v1",
                "--temperature",
                "0",
            ]
            live = evaluate(*model, "--record-model", recording)
            replayed = evaluate("--replay", recording)
            facts = [[stats[key] for key in ("accuracy", "calls", "tokens")] for stats in (live, replayed)]
            print(f"{provider}: accuracy, calls and tokens are {facts[0]}")
            if not live["calls"] or not live["tokens"]["output"]:
                yield f"{provider}: the model called no tool"
            if facts[0] != facts[1]:
                yield f"{provider}: the replay gave {facts[1]}"


main(check)
