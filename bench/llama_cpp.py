#!/usr/bin/env python3
"""Times examples/generate and llama.cpp on the same GGUF files and the same CPU cores, turn and turn about."""

import argparse
import json
import os
import re
import statistics
import subprocess
from functools import partial
from pathlib import Path

from table import markdown

TOKENS = 64
ROUNDS = 5


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True)
    except OSError as error:
        raise SystemExit(f"cannot run {command[0]}: {error.strerror}") from error
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"{command[0]} failed: {error.stderr.strip()}") from error


def sinter_ms(program: Path, model: Path, *options: str) -> float:
    # The first token is the prompt's, and is not timed.
    report = run(program, "-m", model, "-d", "cpu", "--raw", "--ignore-end", "-n", str(TOKENS + 1), *options, "The")
    return 1e3 / float(re.findall(r"([\d.]+) tokens/s", report.stderr)[0])


def llama_cpp_ms(program: str, model: Path) -> float:
    threads = str(len(os.sched_getaffinity(0)))
    report = run(
        program, "-m", model, "-ngl", "0", "-t", threads, "-p", "0", "-n", str(TOKENS), "-r", "1", "-o", "json"
    )
    return 1e3 / float(json.loads(report.stdout)[0]["avg_ts"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="GGUF")
    parser.add_argument("--generate", type=Path, default=Path(__file__).resolve().parent.parent / "build/bin/generate")
    parser.add_argument("--llama-bench", default="llama-bench", help="a build for this CPU's vector instructions")
    options = parser.parse_args()
    rows = [["File", "llama.cpp", "Sinter", "Ratio", "With --int8", "Ratio"]]
    for model in options.models:
        ours = partial(sinter_ms, options.generate, model)
        rounds = [(llama_cpp_ms(options.llama_bench, model), ours(), ours("--int8")) for _ in range(ROUNDS)]
        theirs, *times = map(statistics.median, zip(*rounds, strict=True))
        rows.append([model.name, f"{theirs:.1f}"])
        for time in times:
            rows[-1] += [f"{time:.1f}", f"{time / theirs:.2f}"]
    print(*markdown(rows), "", f"Times are in ms for a token, the medians of {ROUNDS} runs.", sep="\n")


if __name__ == "__main__":
    main()
