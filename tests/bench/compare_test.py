"""scripts/bench, run against stand-ins for sinter-bench and the peers."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BENCH = Path(__file__).resolve().parents[2] / "bench"

# Stands in for all the programs. FAULTS maps "program workload" to what goes wrong there.
STAND_IN = """
import json, os, sys, time
program = os.path.basename(sys.argv[0]).replace("_", "-").split("-")[0]
faults = json.loads(os.environ["FAULTS"])
if "--list" in sys.argv:
    named = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    sys.exit(print(*named or ["copy", "softmax", "mse", "matmul"]))
if program == "cpu":
    sys.exit(print(json.dumps({"workload": sys.argv[-1], "peer": sys.argv[1], "us": 2000})))
device = next((a[9:] for a in sys.argv if a.startswith("--device=")), "cuda") + ":0"
if faults.get(program) == "no device":
    print("there is no device", file=sys.stderr)
    sys.exit(2)
assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
print("a library's chatter", flush=True)
times = {
    "sinter": {"sinter": {"copy": 1, "softmax": 200, "mse": 400, "matmul": 4000, "matmul:f32:2x3x4": 3000}},
    "torch": {
        "torch": {"softmax": 500, "mse": 900, "matmul": 1000},
        "inductor": {"softmax": 300, "mse": 200, "matmul": 2000},
    },
    "jax": {"xla": {"softmax": 400, "mse": 800, "matmul": 3000}},
}[program]
spoiled = False
for name in (a for a in sys.argv[1:] if not a.startswith("--")):
    for peer, us in times.items():
        fault = faults.get(f"{peer} {name}")
        if fault == "crash":
            os.kill(os.getpid(), 9)
        if fault == "hang":
            time.sleep(600)
        spoiled |= fault == "error"
        record = {"workload": name, "peer": peer}
        record |= {"error": "device fault"} if spoiled else {"us": us[name]}
        record["peak_bytes"] = us[name] * 10**4
        if sys.argv[0].endswith("torch_cpu.py"):
            record |= {"us": us[name] * 2, "cpu_scale": float(next(a[8:] for a in sys.argv if "--scale=" in a))}
        if program == "sinter":
            record["device"] = device
        if program == "sinter" and not spoiled:
            record |= {"kernels": 1, "least_bytes": 10**8, "flops": 395e9 * (name == "matmul")}
            record |= {"device_us": us[name] * (0.25 if fault == "slow host" else 0.95)}
            record |= {"untuned_us": 1, "untuned_device_us": us[name] * 1.14} if "--tune=2.0" in sys.argv else {}
            record |= {"gb_per_s": 1000} if name == "copy" else {}
        print(json.dumps(record), flush=True)
"""


class CompareTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        for script in BENCH.glob("*.py"):
            shutil.copy(script, self.folder)
        (self.folder / "peers").mkdir()
        for name in [
            "sinter-bench",
            *(f"peers/{name}.py" for name in ["torch_peer", "torch_cpu", "jax_peer", "cpu_libraries"]),
        ]:
            (self.folder / name).write_text(f"#!{sys.executable} -S\n{STAND_IN}")
            (self.folder / name).chmod(0o755)
        for package in ["torch", "jax", "numpy"]:
            (self.folder / f"{package}.py").touch()

    def compare(self, *arguments, faults=None, status=0):
        """Returns the table's rows by their first cell, and keeps all the output."""
        # -S hides any real torch or jax.
        command = [sys.executable, "-S", "compare.py", "--bin", ".", *arguments]
        environment = {"FAULTS": json.dumps(faults or {})}
        run = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        self.output = run.stdout + run.stderr
        self.assertEqual(run.returncode, status, self.output)
        rows = [line.split("|")[1:-1] for line in run.stdout.splitlines() if line.startswith("|")]
        return {row[0].strip(): [cell.strip() for cell in row[1:]] for row in rows}

    def test_ratios_are_to_the_best_peer(self):
        rows = self.compare()
        self.assertEqual(rows["softmax"], ["100", "500", "300", "400", "200", "1", "50%", "0.67"])
        self.assertEqual(rows["matmul"], ["500", "1000", "2000", "3000", "4000", "1", "12%", "4.00"])
        self.assertEqual(rows["Geometric mean"][-1], "1.75")
        self.assertEqual(rows["Memory-bound set"][-1], "1.15")
        self.assertIn("less eager's: at most +30.0 MB, in matmul", self.output)
        self.assertIn("less torch.compile's: at most +20.0 MB, in matmul", self.output)

    def test_each_device_has_its_columns(self):
        rows = self.compare("mse", "--device", "cuda,vulkan", "--peers", "jax")
        self.assertEqual(rows["Workload"][2::4], ["Sinter cuda:0", "Sinter vulkan:0"])
        self.assertEqual(rows["mse"], ["100", "800", *["400", "1", "25%", "0.50"] * 2])
        self.assertNotIn("softmax", rows)

    def test_the_time_on_the_device_is_shown_where_the_host_hides_it(self):
        rows = self.compare(faults={"sinter mse": "slow host"})
        self.assertEqual(rows["mse"][4:], ["400 (100)", "1", "25%", "2.00 (0.50)"])
        self.assertEqual(rows["softmax"][4], "200")

    def test_tuning_is_compared_on_the_device(self):
        self.compare("softmax", "--tune", "2", "--peers", "none")
        self.assertIn("Untuned over tuned, softmax on cuda:0: 228.0 / 190.0 = 1.20", self.output)

    def test_a_failure_does_not_stop_the_rest(self):
        for fault in ["error", "crash", "hang"]:
            timeout = "2" if fault == "hang" else "60"
            rows = self.compare("--timeout", timeout, faults={"sinter mse": fault}, status=1)
            self.assertEqual([rows["mse"][4], rows["matmul"][4]], ["failed", "4000"])
            self.assertIn("Sinter cuda:0, mse: ", self.output)
            self.assertEqual(rows["Geometric mean"][-1], "1.63 (2 of 3)")

    def test_a_peer_keeps_what_it_measured_before_a_crash(self):
        rows = self.compare(faults={"inductor softmax": "crash"})
        self.assertEqual(rows["softmax"][1:4], ["500", "failed", "400"])
        self.assertEqual(rows["mse"][1:4], ["900", "200", "800"])

    def test_an_absent_peer_is_named(self):
        (self.folder / "torch.py").unlink()
        rows = self.compare(faults={"jax": "no device"})
        self.assertIn("torch is not installed", self.output)
        self.assertIn("XLA, all workloads: there is no device", self.output)
        self.assertEqual(rows["mse"], ["100", "400", "1", "25%", "-"])

    def test_saved_peers_can_be_used_again(self):
        first = self.compare("--save", "run.jsonl")
        self.assertEqual(self.compare("--load", "run.jsonl", faults={"jax": "no device"}), first)

    def test_scaled_times_are_not_compared_with_the_peers(self):
        self.assertNotIn("Eager", self.compare("--scale", "0.5")["Workload"])

    def test_on_the_cpu_pytorch_runs_there_too_at_the_same_scale(self):
        rows = self.compare("--device", "cpu", "--scale", "0.5")
        self.assertEqual(rows["mse"], ["100", "1800", "400", "400", "1", "25%", "1.00"])
        self.assertIn("XLA was not run", self.output)

    def test_a_cpu_library_runs_only_its_own_workloads(self):
        rows = self.compare("--device", "cpu", "--peers", "openblas,onnxruntime", "matmul:f32:2x3x4", "mse")
        self.assertEqual(rows["Workload"][:2], ["Floor", "OpenBLAS"])
        self.assertEqual(rows["matmul:f32:2x3x4"][-1], "1.50")
        self.assertEqual(rows["mse"][1], "-")
        self.assertNotIn("onnxruntime", self.output)

    def test_saved_peers_serve_only_their_own_device_and_scale(self):
        cpu = ["--device", "cpu", "--scale", "0.5"]
        on_cpu = self.compare(*cpu, "--save", "run.jsonl")
        self.compare("--load", "run.jsonl", status=2)
        self.assertIn("has no peer that ran on a GPU", self.output)
        on_gpu = self.compare("--save", "run.jsonl")
        self.assertEqual(self.compare(*cpu, "--load", "run.jsonl"), on_cpu)
        self.assertEqual(self.compare("--load", "run.jsonl"), on_gpu)
        self.compare("--device", "cpu", "--scale", "0.25", "--load", "run.jsonl", status=2)
        self.assertIn("has no peer that ran on the CPU at scale 0.25", self.output)

    def test_an_unknown_workload_runs_nothing(self):
        self.assertEqual(self.compare("sotfmax", status=2), {})
        self.assertIn("unknown workload sotfmax; choose from", self.output)

    def test_a_missing_program_comes_with_the_command_that_builds_it(self):
        (self.folder / "sinter-bench").unlink()
        self.assertEqual(self.compare(status=2), {})
        self.assertIn("cmake --build build", self.output)

    def test_sinter_and_the_peers_have_the_same_inputs(self):
        sys.path.insert(0, str(BENCH / "peers"))
        from workloads import WORKLOADS, Input, find

        program = os.environ.get("SINTER_BENCH", BENCH.parent / "build/bin/sinter-bench")
        lines = subprocess.check_output([program, "--list", "--json"], text=True).splitlines()
        ours = {record["workload"]: record for record in map(json.loads, lines)}
        self.assertEqual(
            ours.keys() ^ WORKLOADS.keys(),
            {"copy", "minilm_b1", "minilm_b256", "resnet50_b1", "resnet50_b128", "gpt2_train", "llama_decode"}
            | {"gemv_q8_0", "gemv_q4_0", "gemv_q4_k", "llama_decode_q4_k_m"},
        )
        lines = subprocess.check_output(
            [program, "--list", "--json", "--sweep", "matmul:f32:3x5x7"], text=True
        ).splitlines()
        points = {record["workload"]: record for record in map(json.loads, lines)}
        self.assertIn("layer_norm:f32:262144", points)
        ours |= points
        for name in (ours.keys() & WORKLOADS.keys()) | points.keys():
            inputs = tuple(
                Input(tuple(i["shape"]), i["dtype"].replace("i32", "label"), i["scale"]) for i in ours[name]["inputs"]
            )
            self.assertEqual(inputs, find(name).inputs, name)
            self.assertEqual(ours[name]["flops"], find(name).flops, name)


if __name__ == "__main__":
    unittest.main()
