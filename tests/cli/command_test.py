"""The `sinter` command, as a user runs it."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path

from formats import BF16, I64, initializer, model, node, npy, port, read_npy, safetensors

DATA = Path(__file__).resolve().parents[1] / "io/data"
UNNAMED_PROGRAM = DATA / "format_1.sinter"
MARKUP = '</script><img src=x onerror="alert(1)">'
INPUTS = ["--input", "x=x.npy", "--input", "y=y.npy"]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [value for name, value in self.attributes if name == attribute]


class CommandTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cache = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.write("x.npy", npy([1, 2, 3, 4], [2, 2]))
        self.write("y.npy", npy([10, 20, 30, 40], [2, 2]))
        inputs = [port("x", ["batch", 2]), port("y", ["batch", 2])]
        self.write("sub.onnx", model([node("Sub", ["x", "y"], "z")], inputs, [port("z", ["batch", 2])]))

    def write(self, name, data):
        (self.folder / name).write_bytes(data)

    def read(self, name):
        return read_npy(self.folder / name)

    def sinter(self, *arguments, status=0):
        command = [os.environ["SINTER_COMMAND"], *arguments]
        environment = {**os.environ, "SINTER_CACHE_DIR": str(self.cache)}
        run = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        self.assertNotRegex(run.stdout + run.stderr, "[\x00-\x09\x0b-\x1f\x7f-\x9f]")
        return run

    def refusal(self, *arguments, status=1):
        run = self.sinter(*arguments, status=status)
        self.assertEqual(run.stdout, "")
        return run.stderr

    def write_powers(self, names):
        """Output i of powers.onnx is x to the power of i + 2."""
        nodes = [node("Mul", [last, "x"], name) for last, name in zip(["x", *names], names, strict=False)]
        self.write("powers.onnx", model(nodes, [port("x", [2, 2])], [port(name, [2, 2]) for name in names]))

    def test_a_model_and_its_program_give_the_same_files_whatever_their_own_are_called(self):
        self.sinter("compile", "sub.onnx", "--dim", "batch=2", "-o", "program.onnx")
        for file in ["sub.onnx", "program.onnx"]:
            run = self.sinter("run", "--input", "y=y.npy", "--input", "x=x.npy", file, "--output-dir", f"new/{file}")
            self.assertEqual(run.stdout, f'"z": f32(2, 2) -> new/{file}/z.npy\n')
            self.assertEqual(self.read(f"new/{file}/z.npy"), [-9, -18, -27, -36])

    def test_a_program_without_names_has_numbered_ones_and_takes_its_weights_from_a_file(self):
        self.write("i.npy", npy([2, 1], [2], "<i8"))
        self.write("weights", safetensors("bias", [1, -1]))
        self.assertIn("--weights", self.refusal("run", UNNAMED_PROGRAM, "--input", "input0=i.npy"))
        self.sinter("run", UNNAMED_PROGRAM, "--input", "input0=i.npy", "--weights", "weights")
        self.assertEqual(self.read("output1.npy"), [30, 24])

    def test_weights_may_be_shards_and_any_path_may_have_spaces_and_accents(self):
        (self.folder / "mes données").mkdir()
        self.write("mes données/entrée 1.npy", npy([2, 1], [2], "<i8"))
        self.write("mes données/un modèle", UNNAMED_PROGRAM.read_bytes())
        for name in ["bias", "unused"]:
            self.write(f"mes données/{name} é", safetensors(name, [1, -1]))
        index = json.dumps({"weight_map": {"bias": "bias é", "unused": "unused é"}}, indent=2)
        self.write("mes données/model.safetensors.index.json", index.replace("\n", "\r\n").encode("utf-8-sig"))
        run = ["run", "mes données/un modèle", "-i", "input0=mes données/entrée 1.npy"]
        for number, weights in enumerate(["mes données", "mes données/model.safetensors.index.json"]):
            self.sinter(*run, "--weights", weights, "-o", f"résultat {number}")
            self.assertEqual(self.read(f"résultat {number}/output1.npy"), [30, 24])

    def test_wrong_inputs_are_reported_with_the_expected_ones(self):
        self.sinter("compile", "sub.onnx", "--shape", "x=2,2", "-o", "sub.sinter")
        self.write("wide.npy", npy([0] * 6, [2, 3]))
        self.write("integers.npy", npy([0] * 4, [2, 2], "<i8"))
        for file, batch in [("sub.onnx", "batch"), ("sub.sinter", "2")]:
            for more, cause in [
                ([], "missing"),
                (["--input", "why=y.npy"], '"why"'),
                (["--input", "y.npy"], "NAME=FILE.npy"),
                (["--input", "y=wide.npy"], "f32(2, 3)"),
                (["--input", "y=integers.npy"], "i64"),
            ]:
                message = self.refusal("run", file, "--input", "x=x.npy", *more)
                for part in [cause, f'"x": f32({batch}, 2)', f'"y": f32({batch}, 2)']:
                    self.assertIn(part, message)
        self.assertFalse((self.folder / "z.npy").exists())

    def test_other_refusals_name_their_cause(self):
        self.write("empty", b"")
        self.write("short", UNNAMED_PROGRAM.read_bytes()[:100])
        for arguments, cause in [
            (["run", "x.npy"], "nor is it a saved program"),
            (["run", "empty"], "nor is it a saved program"),
            (["run", "short"], "truncated"),
            (["run", "absent"], "No such file"),
            (["run", "sub.onnx", "--input", "x=absent.npy"], "absent.npy"),
            (["run", "sub.onnx", *INPUTS, "--input", "x=y.npy"], "twice"),
            (["run", "sub.onnx", *INPUTS, "--output-dir", "x.npy"], "cannot make the folder"),
            (["run", "sub.onnx", *INPUTS, "--device", "abacus"], "abacus"),
            (["bench", "sub.onnx", "--dim", "bach=2"], 'no dynamic axis "bach"'),
            (["bench", "sub.onnx", "--dim", "batch=-1"], "not an extent"),
            (["bench", "sub.onnx", "--shape", "x=2,"], "not an extent"),
            (["bench", "sub.onnx", "--shape", f"x={2**62},2"], "too large"),
            (["bench", "sub.onnx", "--shape", "x=3,2", "--dim", "batch=2"], 'it is 3 in "x"'),
            (["explain", "sub.onnx", "-o", "absent/plan"], "cannot write 'absent/plan'"),
            (["compile", "sub.onnx", "-o", "./sub.onnx"], "the model's own file"),
        ]:
            self.assertIn(cause, self.refusal(*arguments))
        self.assertIn("pdf", self.refusal("explain", "sub.onnx", "--format", "pdf", status=2))
        self.assertIn("Examples", self.refusal(status=2))

    def test_every_output_gets_its_own_file_in_the_folder(self):
        outside = self.folder / "outside.npy"
        names = ["a/b", "a_b", "../outside", str(self.folder / "outside"), "..", "a\0b", "\x1b[2J\x9b", "link"]
        names += ["é" * 300, "é" * 301]
        self.write_powers(names)
        outside.write_text("mine")
        (self.folder / "out").mkdir()
        (self.folder / "out/link.npy").symlink_to(outside)
        before = set(self.folder.iterdir())
        files = re.findall(" -> (.*)", self.sinter("run", "powers.onnx", "-i", "x=x.npy", "-o", "out").stdout)
        self.assertEqual([self.read(file)[1] for file in files], [2 ** (i + 2) for i in range(len(names))])
        self.assertEqual({self.folder / file for file in files}, set((self.folder / "out").iterdir()))
        self.assertEqual(files[:2], ["out/a_b-2.npy", "out/a_b.npy"])
        self.assertEqual(set(self.folder.iterdir()), before)
        self.assertEqual(outside.read_text(), "mine")

    def test_names_and_files_may_hold_equals_signs(self):
        inputs = [port("a", [2, 2]), port("a=b", [2, 2])]
        self.write("m", model([node("Sub", ["a=b", "a"], "z")], inputs, [port("z", [2, 2])]))
        (self.folder / "x.npy").rename(self.folder / "x=1.npy")
        self.sinter("run", "m", "--input", "a=x=1.npy", "--input", "a=b=y.npy")
        self.assertEqual(self.read("z.npy"), [9, 18, 27, 36])

    def test_bf16_travels_as_f32(self):
        self.write("m", model([node("Neg", ["x"], "z")], [port("x", [2], BF16)], [port("z", [2], BF16)]))
        self.write("x.npy", npy([1.001, 3], [2]))
        self.assertIn("written as f32", self.sinter("run", "m", "--input", "x=x.npy").stderr)
        self.assertEqual(self.read("z.npy"), [-1, -3])

    def test_a_program_keeps_the_default_of_an_input_that_was_not_given(self):
        inputs = [port("bias", [2]), port("x", [2, 2])]
        add = node("Add", ["x", "bias"], "z")
        self.write("m", model([add], inputs, [port("z", [2, 2])], [initializer("bias", [100, 200])]))
        self.sinter("compile", "m", "-o", "program")
        self.sinter("run", "program", "--input", "x=x.npy")
        self.assertEqual(self.read("z.npy"), [101, 202, 103, 204])

    def test_a_dynamic_axis_is_shared_by_the_inputs_and_is_otherwise_one(self):
        for arguments, batch in [([], 1), (["--dim", "batch=8"], 8), (["--shape", "y=5,2"], 5), (INPUTS[:2], 2)]:
            run = self.sinter("explain", "sub.onnx", "--format", "json", *arguments)
            self.assertEqual([each["shape"] for each in json.loads(run.stdout)["inputs"]], [[batch, 2]] * 2)
            self.assertEqual(run.stderr.count("is taken as 1"), 0 if arguments else 1)

    def test_bench_makes_up_valid_indices_and_counts_the_kernels_of_one_call(self):
        inputs, table = [port("ids", [64], I64)], initializer("table", [1, 2])
        self.write("m", model([node("Gather", ["table", "ids"], "z")], inputs, [port("z", [64])], [table]))
        (line,) = self.sinter("bench", "m", "--json", "--seconds", "0").stdout.splitlines()
        timing = json.loads(line)
        self.assertEqual(timing["kernels"], 1)
        self.assertTrue(0 < timing["us"] < timing["first_s"] * 1e6, timing)
        self.write("ids.npy", npy([2] * 64, [64], "<i8"))
        self.assertRegex(self.refusal("run", "m", "--input", "ids=ids.npy"), r"out of range.*extent is 2\n\Z")
        self.assertIn("the median of 5", self.sinter("bench", "m", "--seconds", "0").stdout)

    def test_a_program_is_explained_and_measured_as_its_model_is(self):
        self.sinter("compile", "sub.onnx", "-o", "sub.sinter")
        for file in ["sub.onnx", "sub.sinter"]:
            self.assertIn("in 1 segment", self.sinter("explain", file).stdout)
            report = json.loads(self.sinter("explain", file, "--format", "json", "--measure").stdout)
            (segment,) = report["segments"]
            self.assertGreater(segment["measured_seconds"], 0)
            self.assertEqual(report["nodes"][segment["outputs"][0]]["op"], "subtract")
            self.assertIn("subtract(", report["kernels"][segment["kernels"][0]]["code"])

    def test_the_page_draws_the_segments_and_names_stay_text(self):
        nodes = [node("MatMul", [MARKUP, MARKUP], '"];\n}'), node("MatMul", ['"];\n}', '"];\n}'], b"\xff" + b"<b>")]
        self.write("<i>.onnx", model(nodes, [port(MARKUP, [64, 64])], [port(b"\xff<b>", [64, 64])]))
        self.sinter("explain", "<i>.onnx", "--format", "html", "-o", "page.html")
        source = (self.folder / "page.html").read_text(encoding="utf-8")
        page = Page(source)
        for text in ["</script><img src=x onerror=", "<i>.onnx", "<b>", "over reduced"]:
            self.assertIn(text, page.text)
        self.assertFalse({"script", "img", "i", "link"} & set(page.tags))
        self.assertEqual(page.values("class").count("box"), page.tags.count("h2"))
        self.assertIn("edge", page.values("class"))
        self.assertLessEqual(set(page.values("href")), {"#" + name for name in page.values("id")})

        report = json.loads(self.sinter("explain", "<i>.onnx", "--format", "json").stdout)
        self.assertEqual(report["inputs"][0]["name"], MARKUP)
        dot = self.sinter("explain", "<i>.onnx", "--format", "dot").stdout
        self.assertRegex(re.sub(r'"(\\.|[^"\\\n])*"', "", dot), r"\Adigraph sinter \{[\w\s\[\]{}=,;>-]*\}\n\Z")

    def test_clearing_the_cache_leaves_other_files(self):
        self.cache = self.folder / "cache"
        self.assertIn("0 plans and 0 kernels", self.sinter("cache", "info").stdout)
        self.sinter("run", "sub.onnx", *INPUTS)
        self.write("cache/holiday.plan", b"mine")
        self.assertIn("1 plan and 1 kernel", self.sinter("cache", "info").stdout)
        self.assertIn("Removed 1 plan and 1 kernel", self.sinter("cache", "clear").stdout)
        self.assertEqual([file.name for file in self.cache.iterdir()], ["holiday.plan"])

    def test_a_cache_folder_of_each_format_is_used_counted_and_cleared(self):
        self.cache = self.folder / "fresh"
        self.sinter("run", "sub.onnx", *INPUTS)
        names = {entry.suffix: entry.name for entry in self.cache.iterdir()}
        newest = int((self.cache / names[".plan"]).read_bytes()[:8].removeprefix(b"SINTER"))
        for number in range(1, newest + 1):
            fixture = DATA / f"cache_format_{number}"
            self.assertTrue(fixture.is_dir(), "docs/programs.md says how to make it")
            self.cache = self.folder / fixture.name
            self.cache.mkdir(mode=0o700)
            for entry in fixture.iterdir():
                self.assertEqual(entry.read_bytes()[:8], b"SINTER%02d" % number)
                # The second copy lies where this build looks for the entry of a subtraction, which no fixture has.
                for name in [entry.name, names[entry.suffix]]:
                    Path(shutil.copyfile(entry, self.cache / name)).chmod(0o600)
            self.sinter("run", "sub.onnx", *INPUTS, "-o", f"out{number}")
            self.assertEqual(self.read(f"out{number}/z.npy"), [-9, -18, -27, -36])
            for name in names.values():
                self.assertEqual((self.cache / name).read_bytes(), (self.folder / "fresh" / name).read_bytes())
            self.assertIn("2 plans and 2 kernels", self.sinter("cache", "info").stdout)
            self.assertIn("Removed 2 plans and 2 kernels", self.sinter("cache", "clear").stdout)
            self.assertEqual(list(self.cache.iterdir()), [])

    def test_it_describes_itself_and_the_machine(self):
        self.assertRegex(self.sinter("--version").stdout, r"\Asinter \d+\.\d+\.\d+\n\Z")
        self.assertRegex(self.sinter("devices").stdout, r"(?m)^cpu .*\(default\)$")
        for command in ["run", "explain", "bench", "compile"]:
            self.assertIn(f"sinter {command} bert.onnx", self.sinter(command, "--help").stdout)


if __name__ == "__main__":
    unittest.main()
