"""Checks that includes flow in the direction that the table of folders in docs/architecture.md gives.

usage: check_includes.py FILE...     (run in the root of the repository, with paths from there)
"""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ARCHITECTURE = "docs/architecture.md"
PUBLIC = "include/sinter/"
CODEGEN = "codegen/"
TESTS = "tests/"

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
COMPILER_HEADER = re.compile(r"(mlir|llvm)(-c)?/")
STANDARD_HEADER = re.compile(r"[a-z_]+")


@dataclass(frozen=True)
class Layers:
    folders: list[str]  # From the top of the table down.
    programs: list[str]

    def folder_of(self, path: str) -> str | None:
        return next((folder for folder in self.folders if path.startswith(folder)), None)


def read_layers(page: str) -> Layers:
    section = page.partition("\n## Folders\n")[2].partition("\n#")[0]
    folders: list[str] = []
    programs: list[str] = []
    for cell, job in re.findall(r"^\|(.*?)\|(.*)\|$", section, re.MULTILINE):
        named = re.findall(r"`([^`]+/)`", cell)
        folders += named
        if job.strip().startswith("Programs"):
            programs += named
    if PUBLIC not in folders or CODEGEN not in folders or not programs:
        sys.exit(f'{ARCHITECTURE}: the table under "Folders" needs rows for {PUBLIC}, {CODEGEN} and the programs')
    return Layers([*folders, TESTS], programs)


def resolve(source: str, header: str) -> str:
    """The header's path from the root, if it is the project's."""
    beside = os.path.join(os.path.dirname(source), header)
    if os.path.isfile(beside):
        return os.path.normpath(beside)
    return os.path.normpath(f"include/{header}" if header.startswith("sinter/") else header)


def broken_rule(layers: Layers, folder: str, header: str) -> str | None:
    target = layers.folder_of(header)
    if target in (folder, PUBLIC):
        return None
    if folder == PUBLIC:
        return None if STANDARD_HEADER.fullmatch(header) else "a public header includes only public and standard ones"
    if folder != CODEGEN and (target == CODEGEN or COMPILER_HEADER.match(header)):
        return f"only {CODEGEN} sees MLIR, LLVM and its own headers"
    if target is None:
        return None
    if layers.folders.index(target) > layers.folders.index(folder):
        return f"{target} is below {folder} in {ARCHITECTURE}"
    if folder in layers.programs and target not in layers.programs:
        return "a program uses the library through its public headers alone"
    return None


def findings(layers: Layers, source: str) -> Iterator[str]:
    folder = layers.folder_of(source)
    if folder is None:
        yield f"{source}: its folder has no row in {ARCHITECTURE}"
        return
    for number, line in enumerate(Path(source).read_text(encoding="utf-8").splitlines(), 1):
        include = INCLUDE.match(line)
        if include and (rule := broken_rule(layers, folder, resolve(source, include[1]))):
            yield f"{source}:{number}: includes {include[1]}, but {rule}"


def main(sources: list[str]) -> int:
    if not sources:
        sys.exit(__doc__)
    try:
        layers = read_layers(Path(ARCHITECTURE).read_text(encoding="utf-8"))
        found = [finding for source in sources for finding in findings(layers, os.path.normpath(source))]
    except OSError as error:
        sys.exit(f"cannot read {error.filename}: {error.strerror}")
    for finding in found:
        print(finding)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
