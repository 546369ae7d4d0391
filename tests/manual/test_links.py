"""Check that every relative link and anchor in the README, changelog and manual resolves."""

import re
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/**/*.md"))]


def read_prose(page):
    """Return the text of `page` without its fenced code blocks."""
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.+)$", read_prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_relative_links(page):
    """Return the link as written, the target path and the anchor of each relative link."""
    links = []
    for link in re.findall(r"\]\(([^):\s]+)\)", read_prose(page)):
        path, _, anchor = link.partition("#")
        links.append((link, (page.parent / path if path else page).resolve(), anchor))
    return links


def find_broken_links(page):
    return [
        link
        for link, target, anchor in list_relative_links(page)
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(REPOSITORY).as_posix())
def test_relative_links_resolve(page):
    assert find_broken_links(page) == []


def test_missing_files_and_anchors_are_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A title\n[a](#a-title) [b](#other) [c](absent.md)\n", encoding="utf-8")
    assert find_broken_links(page) == ["#other", "absent.md"]


def test_readme_links_to_every_page():
    targets = {target for _, target, _ in list_relative_links(REPOSITORY / "README.md")}
    assert [page for page in REPOSITORY.glob("docs/**/*.md") if page.resolve() not in targets] == []
