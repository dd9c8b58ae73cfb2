"""Lays out benchmark records as a Markdown table of times and ratios."""

import statistics
from collections.abc import Iterable
from itertools import product

from runner import Record

COPY = "copy"  # The workload that gives the floor its memory rate.
PEER_TITLES = {
    "torch": "Eager",
    "inductor": "torch.compile",
    "xla": "XLA",
    "openblas": "OpenBLAS",
    "onnxruntime": "ONNX Runtime",
}
HOST_BOUND = {"many_small", "minilm_b1", "resnet50_b1"}  # In neither set: they measure recording and launching.
NOTABLE = 0.9  # The time on the device is shown where it is below this share of the wall time.


def title(record: Record) -> str:
    """The heading of the record's column."""
    if record["peer"] == "sinter":
        return f"Sinter {record['device']}"
    return PEER_TITLES.get(record["peer"], str(record["peer"]))


def format_us(us: float | None) -> str:
    if us is None:
        return "-"
    return f"{us:.1f}" if us < 100 else f"{us:.0f}"


def format_ratio(ratios: Iterable[float | None]) -> str:
    """The geometric mean, saying so if it leaves some out."""
    values = list(ratios)
    known = [value for value in values if value]
    if not known:
        return "-"
    mean = f"{statistics.geometric_mean(known):.2f}"
    return mean if len(known) == len(values) else f"{mean} ({len(known)} of {len(values)})"


class Results:
    """The latest record of each workload in each column."""

    def __init__(self, records: list[Record], tflops: float) -> None:
        self.cells = {(record["workload"], title(record)): record for record in records}
        timed = [record for record in records if "us" in record]
        self.sinters = list(dict.fromkeys(title(r) for r in timed if r["peer"] == "sinter"))
        self.peers = [t for t in PEER_TITLES.values() if any(title(r) == t for r in timed)]
        self.sizes = {r["workload"]: r for r in records if "least_bytes" in r}
        self.copies = {title(r): r["gb_per_s"] for r in records if "gb_per_s" in r}
        self.tflops = tflops

    def us(self, workload: str, column: str) -> float | None:
        return self.cells.get((workload, column), {}).get("us")

    def cell(self, workload: str, column: str) -> str:
        record = self.cells.get((workload, column), {})
        if "error" in record:
            return "failed"
        return "skipped" if "skipped" in record else format_us(record.get("us"))

    def floor_us(self, workload: str) -> float | None:
        """The least bytes at the rate of the fastest copy, or the arithmetic if that is longer."""
        size, rate = self.sizes.get(workload), max(self.copies.values(), default=0)
        if not size or not rate:
            return None
        return float(max(size["least_bytes"] / rate / 1e3, size["flops"] / self.tflops / 1e6))

    def device_us(self, workload: str, column: str) -> float | None:
        """The time on the device, if the host's work notably hides it."""
        record = self.cells.get((workload, column), {})
        return record["device_us"] if "device_us" in record and record["device_us"] < NOTABLE * record["us"] else None

    def floor_share(self, workload: str, column: str) -> str:
        floor, own = self.floor_us(workload), self.us(workload, column)
        return f"{floor / own:.0%}" if floor and own else "-"

    def ratio(self, workload: str, own: float | None) -> float | None:
        """A time over the best peer's."""
        best = min(filter(None, (self.us(workload, peer) for peer in self.peers)), default=None)
        return own / best if own and best else None

    def row(self, workload: str) -> list[str]:
        cells = [workload, format_us(self.floor_us(workload))]
        cells += [self.cell(workload, peer) for peer in self.peers]
        for column in self.sinters:
            kernels = self.cells.get((workload, column), {}).get("kernels", "-")
            time, ratio = self.cell(workload, column), format_ratio([self.ratio(workload, self.us(workload, column))])
            if on_device := self.device_us(workload, column):
                time += f" ({format_us(on_device)})"
                ratio += f" ({device_ratio:.2f})" if (device_ratio := self.ratio(workload, on_device)) else ""
            cells += [time, str(kernels), self.floor_share(workload, column), ratio]
        return cells

    def mean_rows(self, names: list[str]) -> list[list[str]]:
        sized = [name for name in names if name in self.sizes and name not in HOST_BOUND]
        matrix = [name for name in sized if self.sizes[name]["flops"]]
        memory = [name for name in sized if name not in matrix]
        sets = [("Geometric mean", names)]
        sets += [("Memory-bound set", memory), ("Matrix set", matrix)] if memory and matrix else []
        rows = []
        for label, members in sets:
            rows.append([label] + [""] * (1 + len(self.peers)))
            for column in self.sinters:
                rows[-1] += ["", "", "", format_ratio(self.ratio(name, self.us(name, column)) for name in members)]
        return rows

    def first_calls(self, names: list[str]) -> list[str]:
        medians = []
        for column in self.peers + self.sinters:
            records = [self.cells.get((name, column), {}) for name in names]
            if times := [record["first_s"] for record in records if "first_s" in record]:
                medians.append(f"{column} {statistics.median(times):.2f} s")
        return medians

    def most_memory_over(self, peer: str, names: list[str], column: str) -> tuple[int, str] | None:
        """The most bytes by which a call's peak exceeds the peer's, and the workload in which it does."""
        peaks = {key: record["peak_bytes"] for key, record in self.cells.items() if "peak_bytes" in record}
        shared = [name for name in names if (name, column) in peaks and (name, peer) in peaks]
        return max(((peaks[name, column] - peaks[name, peer], name) for name in shared), default=None)


def markdown(rows: list[list[str]]) -> list[str]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]
    lines = []
    for name, *figures in [rows[0], rule, *rows[1:]]:
        cells = [name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
        lines.append(f"| {' | '.join(cells)} |")
    return lines


def render(records: list[Record], names: list[str], tflops: float, notes: list[str]) -> str:
    """The table for the workloads in `names`, then `notes` and every failure."""
    results = Results(records, tflops)
    heading = ["Workload", "Floor", *results.peers]
    for column in results.sinters:
        heading += [column, "Kernels", "Of floor", "Ratio"]
    rows = [heading, *map(results.row, names), *(results.mean_rows(names) if results.peers else [])]

    legend = "Times are in microseconds. Of floor: the floor over Sinter. Ratio: Sinter over the best peer."
    lines = [*markdown(rows), "", legend]
    if any(results.device_us(name, column) for name in names for column in results.sinters):
        lines.append("In brackets: on the device alone, where the host takes notably longer.")
    devices = {title(record): record["device_name"] for record in records if "device_name" in record}
    lines += [f"{column} ran on {device}." for column, device in devices.items()]
    if results.copies:
        rates = [f"{'PyTorch' if c == 'limit' else c} {r:g} GB/s" for c, r in results.copies.items()]
        lines.append(f"Copy: {', '.join(rates)}. The floor takes the fastest, and {tflops:g} TFLOP/s.")
    if medians := results.first_calls(names):
        lines.append(f"Median first call: {', '.join(medians)}.")
    for column, peer in product(results.sinters, ("Eager", "torch.compile")):
        if worst := results.most_memory_over(peer, names, column):
            excess = f"at most {worst[0] / 1e6:+.1f} MB, in {worst[1]}"
            lines.append(f"Peak memory of {column}, less {peer.lower()}'s: {excess}.")
    for (workload, column), record in results.cells.items():
        if reason := record.get("error") or record.get("skipped"):
            lines.append(f"{column}, {workload}: {reason}")
    return "\n".join(lines + notes)
