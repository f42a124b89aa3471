"""Every link in the docs leads to a file, and to a heading that is in it."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    marks = (mark for block in parse(page) for mark in block.children or ())
    targets = (mark.attrs.get("href") or mark.attrs.get("src") for mark in marks)
    return {target for target in targets if target and ":" not in target}


def anchors(page):
    """As GitHub makes them of headings."""
    blocks = parse(page)
    titles = (blocks[at + 1].content for at, one in enumerate(blocks) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(PAGES) - listed == {ROOT / "README.md"}
