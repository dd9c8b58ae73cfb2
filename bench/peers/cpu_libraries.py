"""Times f32 workloads in a library for the CPU, at the shapes that sinter-bench has at a scale.

OpenBLAS runs matmul:f32:SIZE through NumPy. ONNX Runtime runs minilm:f32:BATCH from the model's published export. Like
Sinter, each uses a thread for each core that the process may run on.
"""

import argparse
import os
from typing import Any

import numpy as np
from listing import list_workloads
from timing import Call, cannot_start, no_wait, report, seconds, steady_us

MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def openblas(workload: dict[str, Any]) -> Call:
    if "openblas" not in (blas := np.show_config(mode="dicts")["Build Dependencies"]["blas"]["name"]):
        cannot_start(f"NumPy uses {blas}, not OpenBLAS")
    x, w = (np.random.default_rng(0).standard_normal(spec["shape"], np.float32) for spec in workload["inputs"])
    out = np.empty((len(x), len(w)), np.float32)
    return lambda: np.matmul(x, w.T, out=out)


def onnxruntime(workload: dict[str, Any]) -> Call:
    import huggingface_hub
    import onnxruntime as ort

    settings = ort.SessionOptions()
    settings.intra_op_num_threads = len(os.sched_getaffinity(0))
    path = os.environ.get("MINILM_ONNX") or huggingface_hub.hf_hub_download(*MINILM)
    session = ort.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    tokens = workload["inputs"][0]
    ids = np.random.default_rng(0).integers(int(tokens["scale"]), size=tokens["shape"])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return lambda: session.run(None, feed)


def main() -> None:
    libraries = {"openblas": openblas, "onnxruntime": onnxruntime}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=libraries)
    parser.add_argument("workloads", nargs="+", metavar="WORKLOAD")
    parser.add_argument("--bench", required=True, metavar="PROGRAM", help="the path of sinter-bench")
    parser.add_argument("--scale", type=float, default=1.0)
    options = parser.parse_intermixed_args()
    for workload in list_workloads(options.bench, options.scale, options.workloads):
        call = libraries[options.peer](workload)
        first = round(seconds(call, no_wait), 2)
        report(workload["workload"], options.peer, us=steady_us(call, no_wait), first_s=first, cpu_scale=options.scale)


if __name__ == "__main__":
    main()
