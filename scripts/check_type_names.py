"""Checks that no two files define a type of one name in one namespace.

No compiler or linker reports that. The linker keeps one of the two destructors, and calls it for both types.

usage: check_type_names.py FILE...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# These count on clang-format, which comments the end of a namespace and indents what is inside a class.
NAMESPACE = re.compile(r"namespace ([\w:]*) ?\{$")
DEFINITION = re.compile(r"(?:struct|class|union|enum class) (?:SINTER_API )?(\w+)(?: final)?(?: \{| : )")


def shared_types(text: str) -> Iterator[str]:
    """The full names of the types outside any unnamed namespace."""
    scopes: list[str] = []
    for line in text.splitlines():
        if opening := NAMESPACE.match(line):
            scopes.append(opening[1])
        elif line.startswith("}  // namespace"):
            del scopes[-1:]
        elif "" not in scopes and (definition := DEFINITION.match(line)):
            yield "::".join([*scopes, definition[1]])


def main(sources: list[str]) -> int:
    if not sources:
        sys.exit(__doc__)
    first_seen: dict[str, str] = {}
    status = 0
    for source in sources:
        try:
            text = Path(source).read_text(encoding="utf-8")
        except OSError as error:
            sys.exit(f"cannot read {source}: {error.strerror}")
        for name in shared_types(text):
            if first_seen.setdefault(name, source) != source:
                print(f"{source}: {name} is also defined in {first_seen[name]}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
