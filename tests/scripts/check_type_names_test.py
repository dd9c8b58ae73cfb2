"""scripts/check_type_names.py, run on pairs of files."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_type_names.py"


def inside(namespace, text):
    return f"namespace {namespace} {{\n{text}\n}}  // namespace {namespace}\n".replace("  {", " {")


def check_beside_site(text):
    """The exit status and the output for a file beside one that defines sinter::Site."""
    with tempfile.TemporaryDirectory() as tree:
        Path(tree, "a.h").write_text(inside("sinter", "struct Site {\n};"))
        Path(tree, "b.h").write_text(text)
        run = subprocess.run([sys.executable, SCRIPT, "a.h", "b.h"], cwd=tree, capture_output=True, text=True)
        return run.returncode, run.stdout


class CheckTypeNamesTest(unittest.TestCase):
    def test_a_second_definition_is_refused(self):
        for text in ["struct Site {};", "class SINTER_API Site final : Base {", inside("", "") + "struct Site {};"]:
            found = check_beside_site(inside("sinter", text))
            self.assertEqual(found, (1, "b.h: sinter::Site is also defined in a.h\n"))

    def test_a_declaration_or_another_scope_passes(self):
        for text in ["struct Site;", inside("", "struct Site {};"), inside("onnx", "struct Site {};")]:
            self.assertEqual(check_beside_site(inside("sinter", text)), (0, ""))


if __name__ == "__main__":
    unittest.main()
