#!/usr/bin/env python3
"""Regenerates the .npy files in tests/io/data/npy. Needs the package numpy."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parent.parent / "tests/io/data/npy"

DTYPES = {
    "boolean": "b1",
    "u8": "u1",
    "i8": "i1",
    "i16": "i2",
    "u32": "u4",
    "i32": "i4",
    "i64": "i8",
    "f16": "f2",
    "f32": "f4",
    "f64": "f8",
}


def write(name: str, array: np.ndarray, version: int = 1) -> None:
    with (FOLDER / f"{name}.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version=(version, 0))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    counting = np.arange(24).reshape(2, 3, 4)
    for name, code in DTYPES.items():
        write(name, counting.astype(f"<{code}"))
    # One dtype of each width that has a byte order.
    write("big_endian_f16", counting.astype(">f2"))
    write("big_endian_i32", counting.astype(">i4"))
    write("fortran_big_endian_f64", np.asfortranarray(counting.astype(">f8")))
    write("fortran_f32", np.asfortranarray(counting.astype("<f4")))
    write("version_2", counting.astype("<f4"), 2)
    write("version_3", counting.astype("<f4"), 3)

    write("scalar", np.array(-2.5, "<f4"))
    write("vector", np.array([7, -8, 9], "<i8"))
    write("empty", np.zeros((2, 0), "<f4"))

    write("complex", np.zeros(1, "<c8"))
    write("records", np.zeros(1, [("温度", "<f4")]), 3)


if __name__ == "__main__":
    main()
