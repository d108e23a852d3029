"""Make a click command of a function whose parameters are annotated as options and arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import click


class Option:
    """What `click.Option` takes, and a `least` value. The flag is by default the name."""

    def __init__(self, *flags: str, least: int | None = None, **settings: Any) -> None:
        self.flags, self.least, self.settings = flags, least, settings


class Argument:
    """The `help` of a positional argument, and its name on the screen."""

    def __init__(self, help: str, metavar: str | None = None) -> None:
        self.help, self.metavar = help, metavar


def command_of(function: Callable[..., Any]) -> click.Command:
    """Return the command. A tuple may be repeated, and ``bool | None`` has a --no- flag too."""
    paragraphs, parameters = [inspect.getdoc(function) or ""], list[click.Parameter]()
    for parameter in inspect.signature(function, eval_str=True).parameters.values():
        hint, note = get_args(parameter.annotation)
        hint = get_args(hint)[0] if isinstance(hint, UnionType) else hint
        is_repeated = get_origin(hint) is tuple
        if isinstance(note, Option):
            parameters.append(_option(parameter, note, str if is_repeated else hint, is_repeated))
            continue
        shown = note.metavar or parameter.name.upper()
        paragraphs.append(f"{shown}: {note.help}")
        is_required = parameter.default is parameter.empty
        metavar = shown if is_required else f"[{shown}]" + "..." * is_repeated
        count = -1 if is_repeated else 1
        parameters.append(
            click.Argument([parameter.name], is_required, nargs=count, metavar=metavar)
        )
    text = "\n\n".join(paragraphs)
    return click.Command(function.__name__, callback=function, params=parameters, help=text)


def _option(
    parameter: inspect.Parameter, note: Option, hint: type, is_repeated: bool
) -> click.Option:
    word = parameter.name.replace("_", "-")
    flag = f"--{word}/--no-{word}" if hint is bool else f"--{word}"
    kind: Any = click.Path(path_type=Path) if hint is Path else hint
    return click.Option(
        [parameter.name, *(note.flags or [flag])],
        type=kind if note.least is None else click.IntRange(note.least),
        default=parameter.default,
        is_flag=hint is bool or None,
        multiple=is_repeated,
        **{"show_default": hint is not bool, **note.settings},
    )
