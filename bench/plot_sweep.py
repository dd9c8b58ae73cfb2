"""Plots what scripts/bench --sweep --save FILE measured: each contender's share of the floor's speed, by row length."""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure
from table import Results


def curves(results: Results) -> dict[str, dict[str, list[tuple[int, float]]]]:
    """For each op and dtype, and each contender: the row lengths in order, and the percentage of the floor's speed."""
    panels: dict[str, dict[str, list[tuple[int, float]]]] = {}
    points = [name for name in results.sizes if ":" in name]
    for name in sorted(points, key=lambda name: int(name.split(":")[2])):
        op, dtype, length = name.split(":")
        for column in results.peers + results.sinters:
            if (floor := results.floor_us(name)) and (us := results.us(name, column)):
                panels.setdefault(f"{op}, {dtype}", {}).setdefault(column, []).append((int(length), 100 * floor / us))
    return panels


def plot(results: Results, picture: Path) -> None:
    panels = curves(results)
    if not panels:
        raise ValueError("the results have no point of a sweep, or no copy to give the floor")
    rows = (len(panels) + 1) // 2
    figure = Figure(figsize=(11, 3.5 * rows), layout="constrained")
    columns = results.peers + results.sinters
    for number, (title, lines) in enumerate(sorted(panels.items()), 1):
        axes = figure.add_subplot(rows, min(2, len(panels)), number)
        axes.axhline(100, color="grey", linestyle="--", label="Floor")
        for column, points in lines.items():
            axes.plot(*zip(*points, strict=True), marker=".", color=f"C{columns.index(column)}", label=column)
        axes.set_xscale("log", base=2)
        axes.set_ylim(bottom=0)
        axes.set(title=title, xlabel="Row length", ylabel="% of the floor's speed")
        if number == 1:
            axes.legend()
    figure.savefig(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, metavar="FILE")
    parser.add_argument("picture", type=Path, metavar="PICTURE", help="such as sweep.svg or sweep.png")
    options = parser.parse_args()
    try:
        lines = options.results.read_text(encoding="utf-8-sig").splitlines()
        plot(Results([json.loads(line) for line in lines if line.strip()], tflops=1), options.picture)
    except (json.JSONDecodeError, KeyError, TypeError):
        parser.exit(2, f"plot_sweep.py: {options.results} is not what scripts/bench --save writes\n")
    except (OSError, ValueError) as error:
        parser.exit(2, f"plot_sweep.py: {error}\n")


if __name__ == "__main__":
    main()
