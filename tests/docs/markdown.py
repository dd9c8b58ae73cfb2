"""The little of Markdown that the checks of the manual need."""

import re
from dataclasses import dataclass
from pathlib import Path

# A fenced block, with the comment on the line before it if that says where a sample belongs.
BLOCK = re.compile(
    r"^(?:<!-- sample: (?P<place>[^\n]*?) -->\n)? *```(?P<language>\w*)\n(?P<text>.*?)^ *```$", re.MULTILINE | re.DOTALL
)


@dataclass(frozen=True)
class Block:
    """A fenced block of code or output."""

    language: str
    text: str
    line: int  # That of its first line of text.
    place: str | None


def blocks(page: Path, language: str) -> list[Block]:
    text = page.read_text(encoding="utf-8")
    return [
        Block(language, found["text"], 1 + text.count("\n", 0, found.start("text")), found["place"])
        for found in BLOCK.finditer(text)
        if found["language"] == language
    ]


def prose(page: Path) -> str:
    """The page without its fenced blocks."""
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page: Path) -> list[str]:
    """The targets of its links and images."""
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))


def anchors(page: Path) -> set[str]:
    """Those that GitHub gives its headings."""
    found: set[str] = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        anchor = first = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.add(anchor)
    return found
