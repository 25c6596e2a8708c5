"""The README and the manual hang together: links lead somewhere, and every page is listed."""
import re
from urllib.parse import urlsplit

from harness import SOURCE
from manual import FENCE, PAGES

INDEX = "docs/README.md"


def prose(path):
    return FENCE.sub("", path.read_text())


def links(page):
    """Each relative link, as the file that it names and the anchor in it."""
    path = SOURCE / page
    text = re.sub(r"`[^`\n]*`", "", prose(path))
    urls = map(urlsplit, re.findall(r"\]\(([^)\s]+)\)", text))
    return [((path.parent / url.path if url.path else path).resolve(), url.fragment)
            for url in urls if not url.scheme]


def anchors(path):
    """Those that GitHub gives to the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [f"{page}: {path.name} {anchor}" for page in PAGES for path, anchor in links(page)
              if not path.exists() or (anchor and anchor not in anchors(path))]
    assert not broken, "\n".join(broken)


def test_the_index_has_a_line_for_every_page():
    listed = re.findall(r"(?m)^- \[.*?\]\((.*?)\)", prose(SOURCE / INDEX))
    assert sorted([INDEX, *(f"docs/{page}" for page in listed)]) == PAGES[1:]


def test_the_readme_leads_to_every_part_of_the_index():
    parts = {anchor for path, anchor in links("README.md") if path == (SOURCE / INDEX).resolve()}
    assert parts == {path.name for path in (SOURCE / "docs").iterdir() if any(path.glob("*.md"))}
