"""The tutorial's samples, run as one program, print what the page shows."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from markdown import blocks

TUTORIAL = Path(__file__).resolve().parents[2] / "docs/tutorial.md"


class TutorialTest(unittest.TestCase):
    def test_it_prints_what_the_page_shows(self):
        with tempfile.TemporaryDirectory() as folder:
            program = os.environ["SINTER_TUTORIAL"]
            printed = subprocess.run(program, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
        shown = "".join(block.text for block in blocks(TUTORIAL, "text"))
        # An ellipsis stands for the part of a line that depends on the machine.
        pattern = ".*".join(map(re.escape, shown.split("…")))
        self.assertTrue(re.fullmatch(pattern, printed), f"\nIt prints:\n{printed}\nThe page shows:\n{shown}")


if __name__ == "__main__":
    unittest.main()
