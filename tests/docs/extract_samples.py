"""Writes the C++ samples of some pages as one file, whose errors point at the pages."""

import argparse
import re
from pathlib import Path

from markdown import Block, blocks

INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
MEMBER = "a member of a class derived from "


def located(page: Path, block: Block) -> str:
    """The sample without its includes, on the lines that it has in the page."""
    return f'#line {block.line} "{page}"\n{INCLUDE.sub("", block.text)}'


def fragment(page: Path, block: Block) -> str:
    """The sample in a scope of its own, which sees what context.h declares for its page."""
    code = located(page, block)
    if block.place == "at file scope":
        return code
    if block.place is None:
        code = f"auto line_{block.line}() {{\n{code}}}\n"
    elif block.place.startswith(MEMBER):
        code = f"struct Line{block.line} : {block.place.removeprefix(MEMBER)} {{\n{code}}};\n"
    else:
        raise SystemExit(f"{page}:{block.line}: a sample is 'at file scope' or '{MEMBER}CLASS', not '{block.place}'")
    return f"namespace samples::{re.sub(r'[^a-z0-9]', '_', page.name.lower())} {{\n{code}}}\n"


def source(pages: list[Path], as_program: bool) -> str:
    samples = [(page, block) for page in pages for block in blocks(page, "cpp")]
    includes = "".join(f"{line}\n" for _, block in samples for line in INCLUDE.findall(block.text))
    if as_program:
        return includes + "int main() {\n" + "".join(located(*sample) for sample in samples) + "}\n"
    return includes + '#include "context.h"\n' + "".join(fragment(*sample) for sample in samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--program", action="store_true", help="the samples, in order, are the body of main")
    options = parser.parse_args()
    options.output.write_text(source(options.pages, options.program), encoding="utf-8")


if __name__ == "__main__":
    main()
