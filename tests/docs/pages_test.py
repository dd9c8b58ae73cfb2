"""The manual's links lead somewhere, and its tables of contents leave nothing out."""

import re
import tempfile
import unittest
from pathlib import Path

from markdown import anchors, links, prose

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/*.md"))


def broken_links(page):
    broken = []
    for link in links(page):
        if re.match(r"\w+:", link):
            continue
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


class PagesTest(unittest.TestCase):
    def test_every_relative_link_leads_to_a_file_and_a_heading(self):
        self.assertEqual([f"{page.name}: {link}" for page in [README, *PAGES] for link in broken_links(page)], [])

    def test_a_broken_link_is_found(self):
        page = Path(self.enterContext(tempfile.TemporaryDirectory())) / "a.md"
        page.write_text(
            "# The `op`'s cost\n## Limits\n## Limits\n```sh\n# remark\nf[0](x)\n```\n`g[0](y)`\n"
            "[1](#the-ops-cost) [2](a.md#limits-1) [3](#remark) [`4`](b.md) [5](a.md#limits-2) ![6](c.svg)\n"
        )
        self.assertEqual(broken_links(page), ["#remark", "b.md", "a.md#limits-2", "c.svg"])

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"^\| \[[^]]*\]\(docs/([^)#]*)\)", prose(README), re.MULTILINE)
        self.assertEqual(sorted(listed), [page.name for page in PAGES])

    def test_the_overview_of_the_api_names_every_public_header_and_no_other(self):
        named = set(re.findall(r"`(\w+\.(?:h|def))`", prose(ROOT / "docs/api.md")))
        self.assertEqual(named, {header.name for header in ROOT.glob("include/sinter/*")})


if __name__ == "__main__":
    unittest.main()
