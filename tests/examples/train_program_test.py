"""The program of examples/train, as a user runs it."""

import json
import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

SMALL = ["--context=8", "--width=16", "--heads=2", "--layers=1", "--batch-size=8", "--report-every=20"]


class TrainTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "text.txt").write_bytes("größer, kleiner\r\n".encode() * 20)
        self.checkpoint = self.folder / "train.safetensors"

    def train(self, *arguments, status=0):
        command = [os.environ["SINTER_TRAIN"], *arguments]
        run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run.stdout + run.stderr

    def test_it_learns_the_text(self):
        output = self.train("text.txt", *SMALL, "--steps=400", "--rate=0.01")
        losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
        self.assertGreater(losses[0], 4)
        self.assertLess(losses[-1], 0.3)
        self.assertIn("er, kleiner", output)

    def test_it_learns_the_same_however_the_text_was_saved(self):
        checkpoints = set()
        for encoding, newline in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]:
            folder = self.folder / f"mes données en {encoding}"
            folder.mkdir()
            for name in ("été.txt", "un autre.md"):
                (folder / name).write_text("größer, kleiner\n" * 3, encoding=encoding, newline=newline)
            self.assertIn("learn 108 bytes", self.train(folder, *SMALL, "--steps=2", "-c", folder / "état 1"))
            checkpoints.add((folder / "état 1").read_bytes())
        self.assertEqual(len(checkpoints), 1)

    def test_a_run_that_is_interrupted_and_resumed_ends_as_one_that_is_not(self):
        command = [os.environ["SINTER_TRAIN"], *SMALL, "--steps=1000000000"]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as process:
            next(line for line in process.stdout if "loss" in line)
            process.send_signal(signal.SIGINT)
            taken = int(re.search(r"holds step (\d+)", process.stdout.read())[1])
        steps = f"--steps={taken + 30}"
        self.assertIn(f"Resuming after step {taken}", self.train("--batch-size=8", steps))
        self.train(*SMALL, steps, "--checkpoint=whole")
        self.assertEqual(self.checkpoint.read_bytes(), (self.folder / "whole").read_bytes())

    def test_a_refusal_names_its_cause_and_leaves_the_checkpoint(self):
        self.train(*SMALL, "--steps=1")
        before = self.checkpoint.read_bytes()
        (self.folder / "short").write_text("12345678")
        (self.folder / "latin").write_bytes("kleiner\ngrößer".encode("latin-1"))
        (self.folder / "foreign").write_bytes(before.replace(b"sinter-train 1", b"sinter-train 9"))
        data = 8 + int.from_bytes(before[:8], "little")
        for name, entry in json.loads(before[8:data]).items():
            if name.endswith(("steps", "squares.positions")):
                first, end = (data + offset for offset in entry["data_offsets"])
                (self.folder / name.split(".")[-1]).write_bytes(before[:first] + b"\xff" * (end - first) + before[end:])
        for arguments, cause in [
            (["--checkpoint=steps"], "count of steps is negative"),
            (["--checkpoint=positions"], "a mean square of positions is"),
            (["missing"], "cannot read 'missing': No such file"),
            (["latin"], "line 2: not UTF-8"),
            (["short"], "has 8 bytes"),
            (["--width=32"], "was begun with --width 16"),
            (["--rate=1e30", "--batch-size=8"], "not finite"),
            (["--checkpoint=text.txt"], "text.txt"),
            (["--checkpoint=foreign"], "its format is not"),
            (["--checkpoint=nowhere/file", *SMALL], "nowhere/file"),
            (["--checkpoint=new", "--heads=5"], "must divide"),
        ]:
            self.assertIn(cause, self.train(*arguments, status=1))
        self.assertEqual(self.checkpoint.read_bytes(), before)


if __name__ == "__main__":
    unittest.main()
