"""Reads the code blocks of the README and of docs/."""
import re
from dataclasses import dataclass

from harness import SOURCE

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    page: str
    line: int
    language: str
    text: str
    lead: str  # the paragraph before it

    @property
    def place(self):
        return f"{self.page}:{self.line}"

    @property
    def module(self):
        """The name, if it is a whole module."""
        match = re.search(r"^EG_MODULE\((\w+)", self.text, re.MULTILINE)
        return match[1] if match and self.language == "c" and "#include" in self.text else None

    @property
    def is_program(self):
        return self.language == "c" and "int main(" in self.text


def blocks_of(page):
    text = (SOURCE / page).read_text()
    return [Block(page, text.count("\n", 0, match.start(2)) + 1, match[1], match[2],
                  text[:match.start()].rstrip().rpartition("\n\n")[2])
            for match in FENCE.finditer(text)]


PAGES = ["README.md", *sorted(str(path.relative_to(SOURCE))
                              for path in (SOURCE / "docs").rglob("*.md"))]
BLOCKS = [block for page in PAGES for block in blocks_of(page)]
