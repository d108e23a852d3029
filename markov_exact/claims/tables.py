"""A report as JUnit XML, or as a Markdown or LaTeX table. Users' text stays text in each."""

from __future__ import annotations

import re
import string
from xml.etree import ElementTree

from markov_exact.claims.report import ERROR, Outcome, Report

HEADERS = ("Claim", "Statement", "Verdict", "Method", "Domain", "Tightness")

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the \\ that ends a row, a bracket or a star would be read as its argument.
    "[": "{[}",
    "*": "{*}",
}
_COLUMN_WIDTHS = (0.14, 0.2, 0.09, 0.13, 0.2, 0.09)


def _cells(outcome: Outcome) -> list[str]:
    result = outcome.result
    domain = f"fails: {result.counterexample}" if result.counterexample else result.domain
    parts = (outcome.claim.id, outcome.claim.statement, outcome.verdict_text, result.method)
    return [_one_line(text) for text in (*parts, domain, outcome.tightness_text)]


def _one_line(text: str) -> str:
    """Also drops the control characters that XML cannot hold."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def markdown_text(text: str) -> str:
    """Return text in which Markdown sees neither markup nor HTML.

    >>> print(markdown_text("a*b <i> |"))
    a\\*b &lt;i&gt; \\|
    """
    marks = re.escape("".join(set(string.punctuation) - set("&<>,./-=+;()'\"%?")))
    plain = re.sub(f"[{marks}]", r"\\\g<0>", _one_line(text))
    return plain.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown_table(report: Report) -> str:
    """Return a table with one row for each claim."""
    rows = [HEADERS, ["---"] * len(HEADERS), *(map(markdown_text, _cells(x)) for x in report)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def latex_table(report: Report) -> str:
    """Return a `longtable`, which needs the package of that name."""

    def row(cells: list[str]) -> str:
        escaped = (cell.translate(str.maketrans(_LATEX)) for cell in cells)
        return " & ".join(escaped) + r" \\"

    columns = "".join(rf"p{{{width}\linewidth}}" for width in _COLUMN_WIDTHS)
    head = [rf"\begin{{longtable}}{{{columns}}}", r"\hline", row(list(HEADERS)), r"\hline\endhead"]
    rows = (row(_cells(outcome)) for outcome in report)
    return "\n".join([*head, *rows, r"\hline", r"\end{longtable}", ""])


def junit_xml(report: Report) -> str:
    """Return one test case for each claim, and one for each regression. Undecided ones fail."""
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name="markov-exact verify")

    def add(group: str, name: str, fault: str, message: str) -> ElementTree.Element:
        names = {"classname": _one_line(group), "name": _one_line(name)}
        case = ElementTree.SubElement(suite, "testcase", names)
        if message:
            ElementTree.SubElement(case, fault, message=_one_line(message))
        return case

    for outcome in report:
        fault = "error" if outcome.exit_status == ERROR else "failure"
        case = add(outcome.claim.group or "claims", outcome.claim.id, fault, outcome.problem)
        case.set("time", f"{outcome.seconds:.3f}")
        lines = (_one_line(f"{heading}: {text}") for heading, text in outcome.details().items())
        ElementTree.SubElement(case, "system-out").text = "\n".join(lines)
    for number, regression in enumerate(report.regressions, 1):
        add("baseline", f"regression {number}", "failure", regression)
    suite.set("tests", str(len(suite)))
    for fault in ("failure", "error"):
        suite.set(f"{fault}s", str(len(suite.findall(f"testcase/{fault}"))))
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode", xml_declaration=False) + "\n"
