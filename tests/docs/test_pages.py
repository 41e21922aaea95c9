"""What holds for every page. Each page's own examples are run by the tests of its topic."""

import re
import shlex

import click
import pytest

from ferryman.cli import main
from tests.docs.pages import PAGES, ROOT, blocks

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_python_examples_compile(page):
    for example in blocks(page):
        if example.language == "python":
            example.compile()


@every_page
def test_commands_and_their_options_exist(page):
    for example in blocks(page):
        if example.language in ("sh", "bash", "console"):
            for line in re.findall(r"^(?:\$ )?ferryman (.*)", example.text.replace("\\\n", " "), re.MULTILINE):
                command, words = main, shlex.split(re.split(r" [|>&#]", line)[0])
                while isinstance(command, click.Group) and words and not words[0].startswith("-"):
                    command = command.get_command(click.Context(command), words.pop(0))
                    assert command, f"{example}: {line}"
                known = {"--help"} | {name for it in command.params for name in (*it.opts, *it.secondary_opts)}
                assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, example


@every_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]


def test_tests_that_the_guarantees_name_exist():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text()))
    defined = {name for file in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (\w+)", file.read_text())}
    assert named
    assert named - defined == set()


def test_files_that_the_architecture_names_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    named = {path for path in re.findall(r"`((?:ferryman|actors|tests)/[\w/.]*)`", page) if "NAME" not in path}
    assert len(named) > 40
    assert {path for path in named if not (ROOT / path).exists()} == set()
