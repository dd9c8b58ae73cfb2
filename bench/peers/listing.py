"""The inputs that sinter-bench gives its workloads at a scale, for the peers that run on the CPU."""

import json
import subprocess
from typing import Any

from timing import cannot_start


def list_workloads(program: str, scale: float, names: list[str]) -> list[dict[str, Any]]:
    command = [program, "--list", "--json", f"--scale={scale}", *names]
    listing = subprocess.run(command, capture_output=True, text=True, check=False)
    if listing.returncode:
        cannot_start(listing.stderr.strip())
    return [json.loads(line) for line in listing.stdout.splitlines()]
