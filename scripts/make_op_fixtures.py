#!/usr/bin/env python3
"""Stores what PyTorch computes for small cases of each family of ops.

usage: scripts/make_op_fixtures.py [FAMILY...]     (the default is every family)

A family is a module in op_cases/ that has a list CASES, and its file is tests/conformance/data/FAMILY.safetensors.
The tensors of a case are NAME/in0, NAME/in1, ... and NAME/out0, ... Needs the packages torch and safetensors.
"""

import argparse
import importlib
import pkgutil
from collections.abc import Sequence
from pathlib import Path

import op_cases
import torch
from safetensors.torch import save_file

DATA = Path(__file__).resolve().parent.parent / "tests/conformance/data"


def write_family(family: str) -> None:
    cases: Sequence[op_cases.Case] = importlib.import_module(f"op_cases.{family}").CASES
    tensors: dict[str, torch.Tensor] = {}
    for case in cases:
        if f"{case.name}/out0" in tensors:
            raise SystemExit(f"{family}: two cases are named {case.name}")
        tensors |= case.tensors()
    path = DATA / f"{family}.safetensors"
    save_file(tensors, path, {"source": f"Computed by PyTorch {torch.__version__}"})
    print(f"{path.name}: {len(cases)} cases, {path.stat().st_size} bytes")


def main() -> None:
    families = [module.name for module in pkgutil.iter_modules(op_cases.__path__)]
    parser = argparse.ArgumentParser(description="Stores what PyTorch computes for small cases of the ops.")
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=f"one of {', '.join(families)}")
    chosen = parser.parse_args().families or families
    if unknown := set(chosen) - set(families):
        parser.error(f"there is no family {min(unknown)}")
    torch.set_num_threads(1)  # The order of a sum may depend on the number of threads.
    for family in chosen:
        write_family(family)


if __name__ == "__main__":
    main()
