"""The manual's pages, and the blocks of code in them."""

import re
from typing import NamedTuple

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_FENCED_BLOCK = re.compile(
    r"^(?P<indent>[ >]*)(?P<fence>```+|~~~+)(?P<kind>[^\n]*)\n(?P<text>.*?)^(?P=indent)(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
# Markdown also takes indented lines after a blank line or a heading for code.
_INDENTED_BLOCK = re.compile(r"(?:\A|^\n|^#.*\n)((?:(?: {4}|\t).*\n)+)", re.MULTILINE)

_HERE_DOCUMENT = r".*<<'EOF'\n(?:.*\n)*?EOF\n"
_CONTINUED_LINES = r"(?:.*\\\n)*.*\n"
_LINES_WITHOUT_A_PROMPT = r"(?:(?!\$ ).*\n)*"
_STEP = re.compile(rf"\$ (?P<command>{_HERE_DOCUMENT}|{_CONTINUED_LINES})(?P<shown>{_LINES_WITHOUT_A_PROMPT})")


class Block(NamedTuple):
    kind: str  # the word after the opening fence, or "indented"
    text: str


class Step(NamedTuple):
    """A command of a `console` block, and the output that is shown under it."""

    command: str
    shown: str

    @property
    def exit_status(self):
        """2 if the output starts with the name of one of our programs, as their error messages do."""
        return 2 if re.match(r"(perceptron|split-train|\w+-mp): ", self.shown) else 0

    def shows(self, printed):
        """A line that is only `...` stands for any lines. Within a line, `...` stands for any text on that line."""
        pattern = ""
        for line in self.shown.splitlines():
            if line == "...":
                pattern += r"(?:.*\n)*"
            else:
                pattern += ".*".join(map(re.escape, line.split("..."))) + r"\n"
        return re.fullmatch(pattern, printed) is not None


def without_fenced_blocks(markdown):
    return _FENCED_BLOCK.sub("", markdown)


def blocks_in(markdown):
    fenced = [Block(found["kind"], found["text"]) for found in _FENCED_BLOCK.finditer(markdown)]
    indented = [Block("indented", text) for text in _INDENTED_BLOCK.findall(without_fenced_blocks(markdown))]
    return fenced + indented


def blocks_of(page, *kinds):
    return [block for block in blocks_in(page.read_text()) if block.kind in kinds]


def steps_in(console_text):
    assert console_text.startswith("$ "), f"a console block must start with a prompt:\n{console_text}"
    return [Step(found["command"], found["shown"]) for found in _STEP.finditer(console_text)]
