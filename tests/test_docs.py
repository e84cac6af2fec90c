"""The manual's examples run, and what it names exists."""

import pkgutil
import re
import shlex
from pathlib import Path

import click
import matplotlib.pyplot as plt
import pytest

from wideboot.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = (ROOT / "docs" / "tutorial.md").read_text().split("\n## ")[1:]
CODE = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def our_commands(script):
    lines = script.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("wideboot ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options_of(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from options_of(command)
        yield from (each for each in command.params if isinstance(each, click.Option))


def spellings(option):
    return {*option.opts, *option.secondary_opts}


@pytest.mark.parametrize("section", TUTORIALS, ids=lambda section: section.partition("\n")[0])
def test_a_tutorial_gives_the_answers_that_it_claims(section, command):
    assert "\nassert " in section
    names = {}
    for language, code in CODE.findall(section):
        if language == "python":
            exec(code, names)
        for arguments in our_commands(code):
            command(*arguments)
    plt.close("all")


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@every_page
def test_commands_use_options_that_exist(page):
    words = {
        word
        for _, code in CODE.findall(page.read_text())
        for arguments in our_commands(code)
        for word in arguments
    }
    known = set().union(*map(spellings, options_of(cli)))
    assert {word for word in words if word.startswith("--")} <= known


def test_the_manual_names_every_option_and_choice():
    words = {word for page in PAGES for word in re.findall(r"[\w-]+(?:\.\w+)?", page.read_text())}
    for option in options_of(cli):
        assert spellings(option) & words, option.opts
        assert set(getattr(option.type, "choices", ())) <= words, option.opts


def test_the_map_of_the_papers_names_real_functions_and_tests():
    text = (ROOT / "docs" / "sources.md").read_text()
    rows = re.findall(r"\| `(wideboot[\w.]+)` \| `([\w/]+\.py)::(\w+)` \|", text)
    assert len(rows) == text.count("::") > 0
    for name, path, test in rows:
        assert callable(pkgutil.resolve_name(name)) or name.endswith(".gain")
        assert f"def {test}(" in (ROOT / "tests" / path).read_text()
