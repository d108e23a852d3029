"""Run every example in the README and the manual, each page in an empty folder.

``python`` blocks are run and ``pycon`` blocks are doctests. A block whose first line is a comment
holding only a file name is written to that file. In a ``console`` block each `markov-exact`
command is run, and its output must match the lines under it, where ``...`` stands for anything.
"""

import doctest
import re
import runpy
import shlex
from pathlib import Path

import pytest
from helpers import ROOT

from markov_exact.cli import main

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("paper_figures/*.md")])
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w.-]+\.\w+)\n")
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def check_session(text, capsys):
    for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, _, expected = step.partition("\n")
        program, *arguments = shlex.split(command, comments=True)
        if program != "markov-exact":
            continue
        capsys.readouterr()
        status = main(arguments)
        printed = capsys.readouterr()
        output = printed.out + printed.err * (status == 2)
        if expected.strip():
            assert doctest.OutputChecker().check_output(expected, output, FLAGS), output
        else:
            assert status == 0, output


@each_page
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := FILE_NAME.match(text):
            Path(named[1]).write_text(text[named.end() :], encoding="utf-8")
        elif language == "python":
            exec(compile(text, str(page), "exec"), names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            report = []
            doctest.DocTestRunner(optionflags=FLAGS).run(
                example, out=report.append, clear_globs=False
            )
            assert not report, "".join(report)
            names = example.globs
        elif language == "console":
            check_session(text, capsys)


@each_page
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_api_page.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page_text"]()
