"""scripts/check_includes.py, run on small trees that have the real docs/architecture.md."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def check(source, header, page=ARCHITECTURE):
    """The exit status and the output for a file that includes one header."""
    with tempfile.TemporaryDirectory() as tree:
        files = {"docs/architecture.md": page, "runtime/plan.h": "", source: f"// A file.\n#include {header}\n"}
        for path, text in files.items():
            Path(tree, path).parent.mkdir(parents=True, exist_ok=True)
            Path(tree, path).write_text(text, encoding="utf-8")
        command = [sys.executable, ROOT / "scripts/check_includes.py", source]
        run = subprocess.run(command, cwd=tree, capture_output=True, text=True)
        return run.returncode, run.stdout + run.stderr


class CheckIncludesTest(unittest.TestCase):
    def assert_refused(self, source, header, reason, page=ARCHITECTURE):
        status, output = check(source, header, page)
        self.assertEqual(status, 1, f"{source} includes {header}")
        self.assertIn(reason, output)

    def test_includes_that_flow_the_right_way_pass(self):
        for source, header in [
            ("include/sinter/a.h", "<string_view>"),
            ("include/sinter/a.h", '"sinter/tensor.h"'),
            ("passes/layout/a.cc", '"runtime/plan.h"'),
            ("codegen/a.cc", '"mlir/IR/Builders.h"'),
            ("examples/a/main.cc", "<sinter/sinter.h>"),
            ("bench/a.cc", '"examples/embed/bert.h"'),
            ("tests/a.cc", '"tensor/service.h"'),
        ]:
            self.assertEqual(check(source, header), (0, ""))

    def test_a_folder_below_is_refused_however_it_is_spelled(self):
        for header in ['"runtime/plan.h"', "<runtime/plan.h>", '"../runtime/plan.h"']:
            self.assert_refused("ir/a.cc", header, f"ir/a.cc:2: includes {header[1:-1]}, but runtime/ is below ir/")
        self.assert_refused("bench/a.cc", '"tests/support/a.h"', "tests/ is below bench/")

    def test_a_public_header_shows_nothing_else(self):
        for header in ['"ir/view.h"', '"absl/strings/str_cat.h"', "<unistd.h>"]:
            self.assert_refused("include/sinter/a.h", header, "only public and standard")

    def test_only_the_code_generator_sees_the_compiler(self):
        for header in ['"mlir/IR/Builders.h"', "<llvm/ADT/StringRef.h>", '"llvm-c/Core.h"', '"codegen/ir.h"']:
            self.assert_refused("runtime/a.cc", header, "only codegen/ sees")

    def test_a_program_has_no_private_header(self):
        for folder in ["cli", "examples", "bench"]:
            self.assert_refused(f"{folder}/a.cc", '"tensor/service.h"', "public headers alone")

    def test_a_new_folder_needs_a_row(self):
        self.assert_refused("plugins/a.cc", "<vector>", "no row")

    def test_the_page_is_the_rule(self):
        swapped = ARCHITECTURE.replace("| `ir/` |", "@").replace("| `io/` |", "| `ir/` |").replace("@", "| `io/` |")
        self.assertEqual(check("ir/a.cc", '"runtime/plan.h"', swapped), (0, ""))
        self.assert_refused("io/a.cc", '"runtime/plan.h"', "runtime/ is below io/", swapped)
        self.assert_refused("ir/a.cc", "<vector>", "needs rows", "# Architecture\n")


if __name__ == "__main__":
    unittest.main()
