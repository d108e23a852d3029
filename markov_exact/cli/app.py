"""Gather the commands, and turn errors into one sentence and an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

import markov_exact
from markov_exact.cli import analyze, anneal, figures, optimize, plan, sweep, verify
from markov_exact.cli.options import with_limits
from markov_exact.cli.output import ExitStatus, in_command_terms, plain
from markov_exact.cli.streams import guarded
from markov_exact.errors import MarkovError, UndecidedError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    name="markov-exact",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    verify.verify,
    analyze.analyze,
    anneal.anneal,
    plan.plan,
    sweep.sweep,
    optimize.minimize,
    optimize.maximize,
    figures.figures,
):
    app.command()(with_limits(_command))


def _show_version(asked: bool) -> None:
    if asked:
        print(markov_exact.__version__)
        raise typer.Exit


@app.callback()
def _overview(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact analysis of Markov chains, genetic algorithms and annealers.

    Numbers are exact unless --float is given. Exit status: 0 fine, 1 refuted, 2 bad input,
    3 undecided.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if arguments is None:  # in a process of its own, collecting the imports is a fifth of a start
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of some name
        sys.stdout.reconfigure(errors="backslashreplace")
    with guarded("stderr"):
        try:
            with guarded("stdout"):
                return _run(arguments)
        except (MarkovError, OSError) as error:
            print(f"error: {plain(in_command_terms(error))}", file=sys.stderr)
            is_undecided = isinstance(error, UndecidedError)
            return ExitStatus.UNDECIDED if is_undecided else ExitStatus.BAD_INPUT
        except Exception:  # Python's own status would be 1, which means refuted
            traceback.print_exc()
            return ExitStatus.BAD_INPUT


def _run(arguments: Sequence[str] | None) -> int:
    try:
        app(arguments, prog_name="markov-exact")
    except SystemExit as stop:
        return int(stop.code or 0)
    return ExitStatus.FINE
