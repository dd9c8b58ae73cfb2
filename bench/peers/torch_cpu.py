"""Times the workloads in PyTorch on the CPU, eager and compiled, at the shapes that sinter-bench has at a scale.

Like Sinter, it uses a thread for each core that the process may run on.
"""

import argparse
import os
from typing import Any

import torch
import torch_peer
from listing import list_workloads
from timing import Call, cannot_start, no_wait, report, seconds, steady_us
from torch import Tensor
from torch._inductor.cpu_vec_isa import pick_vec_isa
from workloads import function_of


def make(spec: dict[str, Any]) -> Tensor:
    if spec["dtype"] == "i32":
        return torch.randint(int(spec["scale"]), spec["shape"], dtype=torch.int32)
    dtype = torch.bfloat16 if spec["dtype"] == "bf16" else torch.float32
    return (torch.randn(spec["shape"]) * spec["scale"] + spec["mean"]).to(dtype)


def measure(name: str, peer: str, call: Call, scale: float) -> None:
    first = seconds(call, no_wait)
    report(name, peer, us=steady_us(call, no_wait), first_s=round(first, 2), cpu_scale=scale)


def run(workload: dict[str, Any], scale: float) -> None:
    name = workload["workload"]
    function = getattr(torch_peer, function_of(name))
    inputs = [make(spec) for spec in workload["inputs"]]
    measure(name, "torch", lambda: function(*inputs), scale)
    torch.compiler.reset()
    compiled = torch.compile(function, mode="max-autotune-no-cudagraphs" if workload["flops"] else None, dynamic=False)
    measure(name, "inductor", lambda: compiled(*inputs), scale)


def time_copy(workload: dict[str, Any], scale: float) -> None:
    source = make(workload["inputs"][0])
    target = torch.empty_like(source)
    copy_us = steady_us(lambda: target.copy_(source), no_wait)
    report("copy", "limit", gb_per_s=round(2 * source.nbytes / copy_us / 1e3, 1), cpu_scale=scale)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", metavar="WORKLOAD")
    parser.add_argument("--bench", required=True, metavar="PROGRAM", help="the path of sinter-bench")
    parser.add_argument("--scale", type=float, default=1.0)
    options = parser.parse_args()
    copy, *workloads = list_workloads(options.bench, options.scale, ["copy", *options.workloads])

    # Inductor would silently write scalar code, which is many times slower and no fair peer.
    if torch.backends.cpu.get_cpu_capability() != "DEFAULT" and not pick_vec_isa():
        cannot_start("Inductor cannot build or load vector code; with conda's PyTorch, LD_PRELOAD its libsleef.so")
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.set_grad_enabled(False)
    time_copy(copy, options.scale)
    torch.compile(lambda x: x.sin() + 1)(torch.ones(8))  # keeps Inductor's start-up out of first_s
    for workload in workloads:
        run(workload, options.scale)


if __name__ == "__main__":
    main()
