"""`markov-exact verify`: prove, check or refute claims."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from markov_exact.cli import options
from markov_exact.cli.output import plain, print_json
from markov_exact.cli.signatures import Argument, Option
from markov_exact.errors import InputError


def verify(
    claims: Annotated[
        tuple[str, ...],
        Argument(
            metavar="ID | GROUP | FILE",
            help="Claims of the catalogue, claim files or folders; by default the whole catalogue.",
        ),
    ] = (),
    list_claims: Annotated[bool, Option("--list", help="List the claims; examine none.")] = False,
    explain: Annotated[
        str | None, Option(metavar="ID", help="Show what one claim says, and how it is settled.")
    ] = None,
    thorough: Annotated[bool, Option("--thorough", help="Cover the wider ranges.")] = False,
    cross_check: Annotated[
        bool,
        Option("--cross-check", help="Redo tightest instances and counterexamples in mpmath."),
    ] = False,
    digits: Annotated[
        int | None, Option(help="Digits to which --cross-check must agree.", show_default="30")
    ] = None,
    baseline: Annotated[
        Path | None, Option(help="Saved --json output: fail on a weaker verdict or a new value.")
    ] = None,
    json: options.Json = False,
    junit: Annotated[Path | None, Option(help="Write JUnit XML to this file.")] = None,
    markdown: Annotated[Path | None, Option(help="Write a Markdown table to this file.")] = None,
    latex: Annotated[Path | None, Option(help="Write a LaTeX table to this file.")] = None,
    certificates: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each claim's certificate, or null, as JSON."),
    ] = None,
    imports: options.Imports = (),
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Prove, check or refute the report's claims, or those of your own claim files.

    Exit status: 0 all as expected, 1 refuted or below the baseline, 2 bad input or an error,
    3 undecided, or weaker than expected.
    """
    from markov_exact.claims import library, tables, verification
    from markov_exact.cli.verify_report import print_claims, print_details, print_report
    from markov_exact.formats.files import write_text

    options.import_modules(imports)
    wanted = [*claims, *([] if explain is None else [explain])]
    if list_claims:
        print_claims(library.select(wanted), json)
        return
    if digits is not None and not cross_check:
        raise InputError("--digits sets the precision of the second opinion; add --cross-check.")
    exports = [
        (junit, tables.junit_xml),
        (markdown, tables.markdown_table),
        (latex, tables.latex_table),
        (certificates, tables.certificates_json),
    ]
    for path, _ in exports:
        if path is not None and path.suffix == ".toml":
            raise InputError(f"{path} looks like a claim file; name another file to write to.")
    report = verification.verify(
        *wanted,
        thorough=thorough,
        cross_check=cross_check,
        digits=digits,
        baseline=baseline,
        workers=workers,
        executor=scheduler,
    )
    if json:
        print_json(report.to_json())
    elif explain is not None:
        print_details(report, with_claim=True)
    else:
        print_report(report)
    sys.stdout.flush()
    for problem in report.problems:
        print(plain(problem), file=sys.stderr)
    for path, write in exports:
        if path is not None:
            write_text(path, write(report))
    raise SystemExit(report.exit_status)
