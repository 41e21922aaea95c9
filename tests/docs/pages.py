"""The examples in the manual, for tests to run as they are written."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

_PIECE = re.compile(
    r'^#+ (?P<heading>[^\n]+)|^```(?P<language>\w*)(?: title="(?P<title>[^"]+)")?[^\n]*\n(?P<text>.*?)^```$',
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    heading: str
    language: str
    title: str | None
    """The file that it is, from a fence such as ```python title="settings.py"."""
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def compile(self):
        """Tracebacks point into the page."""
        return compile("\n" * self.line + self.text, str(self.page), "exec")

    def run(self, **names):
        """Run a Python block with these names given, and return all the names that it ends with."""
        exec(self.compile(), names)
        return names

    def write(self, folder):
        (folder / self.title).parent.mkdir(parents=True, exist_ok=True)
        (folder / self.title).write_text(self.text)


def blocks(page, heading=None, language=None):
    """The fenced blocks of a page, such as "docs/tutorial.md", in order: all, or those under one heading."""
    text, under, found = (ROOT / page).read_text(), "", []
    for piece in _PIECE.finditer(text):
        if piece["heading"]:
            under = piece["heading"]
        elif heading in (None, under) and language in (None, piece["language"]):
            line = text.count("\n", 0, piece.start()) + 1
            found.append(Block(ROOT / page, line, under, piece["language"], piece["title"], piece["text"]))
    assert found or not (heading or language), f"{page} has no {language or 'fenced'} block under {heading!r}"
    return found


def block(page, heading, language="python"):
    """The only such block."""
    (found,) = blocks(page, heading, language)
    return found
