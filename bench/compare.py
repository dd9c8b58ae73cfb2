"""Times Sinter and its peers side by side, one process after another, and prints the table."""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from runner import Contender, Record, measure
from table import COPY, render

BENCH = Path(__file__).resolve().parent
# The package that each peer needs, and the columns that its script reports.
PEERS = {"torch": ("torch", "inductor"), "jax": ("xla",)}
# The peers of peers/cpu_libraries.py: the package that each needs, and how the names of its workloads begin.
CPU_LIBRARIES = {"openblas": ("numpy", "matmul:f32:"), "onnxruntime": ("onnxruntime", "minilm:f32:")}
# Their only peer is peers/torch_models.py.
MODELS = ("minilm_b1", "minilm_b256", "resnet50_b1", "resnet50_b128", "gpt2_train", "llama_decode")
# They have only the floor to compare with.
QUANTIZED = ("gemv_q8_0", "gemv_q4_0", "gemv_q4_k", "llama_decode_q4_k_m")
HOPPER_TFLOPS = 790.0  # Dense bf16.


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="default: all of sinter-bench --list; or as in softmax:f32:49")
    add("--sweep", action="store_true", help="run softmax and layer_norm at row lengths from 8 to 262,144")
    add("--layers", action="store_true", help="run the bf16 matmuls of 20 layers of real models")
    add("--compiled", action="store_true", help="call Sinter's workloads through sinter::compile")
    add("--quick", action="store_true", help="warm up for 80 ms, not 500, and time batches of 20 ms, not 30")
    add(
        "--tune",
        type=positive,
        default=0.0,
        metavar="SECONDS",
        help="time Sinter untuned, then tuned within this budget",
    )
    add("--device", type=comma_list, default=[], help="such as cuda,vulkan (default: Sinter's)")
    add(
        "--bin",
        type=Path,
        default=BENCH.parent / "build/bin",
        metavar="DIR",
        help="the folder of sinter-bench (default: build/bin)",
    )
    add(
        "--peers",
        type=comma_list,
        default=[*PEERS, *CPU_LIBRARIES],
        help="default: torch,jax,openblas,onnxruntime; or none",
    )
    add("--eager", action="store_true", help="on a GPU, leave out torch.compile; a matmul is then cuBLAS's alone")
    add("--without", type=comma_list, default=[], metavar="NAMES", help="remove these providers or kernels")
    add("--scale", type=positive, default=1.0, help="shrink the workloads; peers then run only with --device cpu")
    add("--save", type=Path, metavar="FILE", help="append each result to FILE as a JSON line")
    add("--load", type=Path, metavar="FILE", help="take the peers' times from a saved FILE")
    add(
        "--timeout",
        type=positive,
        default=180.0,
        metavar="SECONDS",
        help="give up on a workload after this long (default: %(default)g)",
    )
    add(
        "--tflops",
        type=positive,
        default=HOPPER_TFLOPS,
        help="the matrix rate in the floor (default: %(default)g, bf16 on Hopper)",
    )
    return parser


def on_cpu(options: argparse.Namespace) -> bool:
    """Whether Sinter runs on the CPU alone, so that its peers do too."""
    return bool(options.device) and all(device.split(":")[0] == "cpu" for device in options.device)


def load_peers(options: argparse.Namespace) -> list[Record]:
    """The peers' records, for this kind of device and this scale, in a file that --save wrote."""
    path = options.load
    records = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        try:
            if line.strip() and (record := json.loads(line))["peer"] != "sinter":
                records.append(record)
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path}, line {number}: not a result that --save wrote") from None
    wanted = options.scale if on_cpu(options) else None
    matching = [record for record in records if record.get("cpu_scale") == wanted]
    if records and not matching:
        where = f"on the CPU at scale {options.scale:g}" if wanted else "on a GPU"
        raise ValueError(f"{path} has no peer that ran {where}")
    return matching


def list_workloads(program: Path, *arguments: str) -> list[str]:
    if not program.is_file():
        raise ValueError(f"{program} is missing: after scripts/run, build it with cmake --build build; or pass --bin")
    listing = subprocess.run([program, "--list", *arguments], capture_output=True, text=True, check=False)
    if listing.returncode:
        raise ValueError(listing.stderr.strip() or f"{program} does not run")
    return listing.stdout.split()


def choose_workloads(program: Path, named: list[str], sweeps: list[str]) -> list[str]:
    known = list_workloads(program)
    if unknown := [name for name in named if name not in known and ":" not in name]:
        raise ValueError(f"unknown workload {', '.join(unknown)}; choose from {', '.join(known)}")
    if sweeps or any(":" in name for name in named):
        named = list_workloads(program, *sweeps, "--", *named)
    return [name for name in dict.fromkeys(named or known) if name != COPY]


def workloads_of(library: str, names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(CPU_LIBRARIES[library][1])]


def choose_peers(options: argparse.Namespace, names: list[str], notes: list[str]) -> list[str]:
    """The peers that can run. Why another cannot is added to `notes`."""
    wanted = [peer for peer in options.peers if peer != "none"]
    if unknown := [peer for peer in wanted if peer not in PEERS and peer not in CPU_LIBRARIES]:
        raise ValueError(f"unknown peer {', '.join(unknown)}; choose from {', '.join([*PEERS, *CPU_LIBRARIES])}, none")
    wanted = [peer for peer in wanted if peer in PEERS or (on_cpu(options) and workloads_of(peer, names))]
    if options.load:
        if options.scale != 1 and not on_cpu(options):
            raise ValueError("--load cannot go with --scale: on a GPU the peers run at full size")
        notes.append(f"The peers' times are from {options.load}.")
        return []
    if on_cpu(options):
        if "jax" in wanted:
            notes.append("XLA was not run: it is a peer only on a GPU.")
        wanted = [peer for peer in wanted if peer != "jax"]
    elif wanted and options.scale != 1:
        notes.append("The peers were not run: on a GPU they have only the full sizes.")
        return []
    packages = {peer: CPU_LIBRARIES[peer][0] if peer in CPU_LIBRARIES else peer for peer in wanted}
    missing = [peer for peer in wanted if importlib.util.find_spec(packages[peer]) is None]
    notes += [f"{packages[peer]} is not installed for {sys.executable}, so it was not run." for peer in missing]
    return [peer for peer in wanted if peer not in missing]


def cold_environment(folder: str) -> dict[str, str]:
    """Settings under which a first call finds nothing compiled, by a library or by a driver."""
    return {
        "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        **os.environ,
        "SINTER_CACHE_DIR": f"{folder}/sinter",
        "CUDA_CACHE_DISABLE": "1",
        "__GL_SHADER_DISK_CACHE": "0",
        "MESA_SHADER_CACHE_DISABLE": "true",
    }


def contenders(options: argparse.Namespace, peers: list[str], names: list[str]) -> Iterator[Contender]:
    program = str(options.bin.resolve() / "sinter-bench")
    for device in options.device or [""]:
        command = [program, "--json", f"--scale={options.scale}"]
        command += [f"--device={device}"] if device else []
        command += ["--quick"] if options.quick else []
        command += ["--compiled"] if options.compiled else []
        command += [f"--tune={options.tune}"] if options.tune else []
        command += [f"--without={provider}" for provider in options.without]
        labels = {"device": device or "default"}
        # The copy is last: on NVIDIA's Vulkan driver, what follows it is slow for longer than a quick warm-up lasts.
        yield Contender(f"sinter {device}".strip(), command, [*names, COPY], ("sinter",), labels)
    plain = [name for name in names if name not in MODELS + QUANTIZED and not name.startswith("minilm:")]
    if on_cpu(options):
        arguments = [f"--bench={program}", f"--scale={options.scale}"]
        on_scale = {"cpu_scale": options.scale}
        for peer in peers:
            if peer in CPU_LIBRARIES:
                command = [sys.executable, str(BENCH / "peers" / "cpu_libraries.py"), peer, *arguments]
                yield Contender(peer, command, workloads_of(peer, names), (peer,), on_scale)
            else:
                command = [sys.executable, str(BENCH / "peers" / "torch_cpu.py"), *arguments]
                yield Contender(peer, command, plain, PEERS[peer], on_scale)
        return
    columns = {**PEERS, "torch": ("torch",)} if options.eager else PEERS
    for peer in peers:
        yield Contender(peer, [sys.executable, str(BENCH / "peers" / f"{peer}_peer.py")], plain, columns[peer], {})
    if "torch" in peers:
        command = [sys.executable, str(BENCH / "peers" / "torch_models.py")]
        yield Contender("torch", command, [name for name in names if name in MODELS], columns["torch"], {})


def tuning_notes(records: list[Record]) -> list[str]:
    """Each workload's untuned time over its tuned one: on the device alone, where both are known."""
    notes = []
    for record in records:
        key = "device_us" if "device_us" in record and "untuned_device_us" in record else "us"
        if (tuned := record.get(key)) and (untuned := record.get(f"untuned_{key}")):
            where = f"{record['workload']} on {record['device']}"
            notes.append(f"Untuned over tuned, {where}: {untuned:.1f} / {tuned:.1f} = {untuned / tuned:.2f}")
    return notes


def compare(options: argparse.Namespace) -> bool:
    """Runs everything and prints the table. True if Sinter failed nowhere."""
    notes = [f"Sinter ran without {provider}." for provider in options.without]
    notes += ["Sinter ran through compile."] if options.compiled else []
    notes += [f"Sinter was tuned for up to {options.tune:g} s a plan."] if options.tune else []
    sweeps = [f"--{name}" for name in ("sweep", "layers") if getattr(options, name)]
    names = choose_workloads(options.bin.resolve() / "sinter-bench", options.workloads, sweeps)
    peers = choose_peers(options, names, notes) if names else []
    records = load_peers(options) if options.load else []
    with ExitStack() as stack:
        saved = stack.enter_context(options.save.open("a")) if options.save else None
        environment = cold_environment(stack.enter_context(tempfile.TemporaryDirectory()))
        environment["SINTER_BENCH_QUICK"] = str(int(options.quick))
        environment["SINTER_BENCH_EAGER"] = str(int(options.eager))
        try:
            for contender in contenders(options, peers, names):
                for record in measure(contender, environment, options.timeout + options.tune):
                    records.append(record)
                    outcome = record.get("error") or record.get("skipped") or record.get("us", "")
                    print(f"[{contender.name}] {record['workload']} {outcome}", file=sys.stderr)
                    if saved:  # At once, so that a run that is cut short keeps what it measured.
                        print(json.dumps(record), file=saved, flush=True)
        except KeyboardInterrupt:
            notes.append("Interrupted: the table is incomplete.")
    print(render(records, names, options.tflops, notes + tuning_notes(records)))
    return not any(r["peer"] == "sinter" and "error" in r for r in records)


def main() -> int:
    parser = make_parser()
    try:
        return 0 if compare(parser.parse_intermixed_args()) else 1
    except (OSError, ValueError) as error:
        parser.exit(2, f"scripts/bench: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
