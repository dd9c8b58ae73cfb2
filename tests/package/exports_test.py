"""The installed libraries have versions and sonames, and export only what the installed headers declare."""

import os
import re
import subprocess
import unittest
from pathlib import Path

PREFIX = Path(os.environ["SINTER_PREFIX"])
VERSION = os.environ["SINTER_VERSION"]
LINKED = ["libsinter", "libsinter_onnx", "libsinter_conformance"]
# What the other two libraries need of libsinter. No installed header declares it.
HOOKS = {"backend_of", "compile", "interpret", "record_primitive", "snapshot"}


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def library(name):
    [path] = PREFIX.glob(f"lib*/**/{name}.so.{VERSION}")
    return path


def exports(name):
    lines = output_of("nm", "--dynamic", "--defined-only", "--demangle", library(name)).splitlines()
    return [line.split(maxsplit=2)[2] for line in lines]


def soname(name):
    return re.search(r"soname: \[(.*)\]", output_of("readelf", "--dynamic", library(name)))[1]


class Libraries(unittest.TestCase):
    def test_sonames_lead_to_the_files(self):
        for name in LINKED:
            self.assertEqual(soname(name), f"{name}.so.{VERSION.rpartition('.')[0]}")
            self.assertTrue(library(name).with_name(soname(name)).samefile(library(name)))
        self.assertEqual(soname("libsinter_codegen"), library("libsinter_codegen").name)

    def test_the_compiler_has_one_entry_point(self):
        self.assertEqual(exports("libsinter_codegen"), ["sinter_codegen_compile_v1"])

    def test_every_symbol_is_in_a_header(self):
        code = "".join(re.sub(r"//.*", "", path.read_text()) for path in PREFIX.glob("include/sinter/*.h"))
        declared = set(re.findall(r"\w+", code))
        for name in LINKED:
            self.assertTrue(exports(name))
            for symbol in exports(name):
                with self.subTest(library=name, symbol=symbol):
                    path = re.fullmatch(r"(?:(?:typeinfo|typeinfo name|vtable) for )?sinter::([\w:~]+).*", symbol)
                    self.assertIsNotNone(path)
                    words = re.findall(r"\w+", path[1])
                    if words[0] == "hooks":
                        self.assertIn(words[1], HOOKS)
                    else:
                        self.assertLessEqual(set(words), declared)


if __name__ == "__main__":
    unittest.main()
