"""Gather the commands, and turn errors into one sentence and an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Sequence

import click

import markov_exact
from markov_exact.cli import analyze, anneal, figures, optimize, plan, sweep, verify
from markov_exact.cli.options import with_limits
from markov_exact.cli.output import ExitStatus, in_command_terms, plain
from markov_exact.cli.signatures import command_of
from markov_exact.cli.streams import guarded
from markov_exact.errors import MarkovError, UndecidedError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_INTERRUPTED = 130  # as a shell reports Ctrl-C


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(markov_exact.__version__, message="%(version)s")
def app() -> None:
    """Exact analysis of Markov chains, genetic algorithms and annealers.

    Numbers are exact unless --float is given. Exit status: 0 fine, 1 refuted, 2 bad input,
    3 undecided.
    """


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
    app.add_command(command_of(with_limits(_command)))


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
    try:  # left to itself, click would end a Ctrl-C with 1, which means refuted
        return int(app.main(arguments, "markov-exact", standalone_mode=False) or ExitStatus.FINE)
    except SystemExit as stop:
        return int(stop.code or 0)
    except click.ClickException as error:
        error.show()
        return ExitStatus.BAD_INPUT
    except click.Abort:
        return _INTERRUPTED
