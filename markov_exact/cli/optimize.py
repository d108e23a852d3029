"""`markov-exact minimize` and `maximize`: proven global optima."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from markov_exact.cli import options
from markov_exact.cli.output import plain, print_json
from markov_exact.cli.signatures import Argument, Option
from markov_exact.errors import InputError


def _command(name: str, extreme: str) -> Callable[..., None]:
    def command(
        formula: Annotated[str, Argument(help="In a model's quantities, and in variables.")],
        model: Annotated[
            str | None, Option(help="ea, ga, elitist, selection, sa, chain, or an imported model.")
        ] = None,
        over: Annotated[
            tuple[str, ...],
            Option(help='NAME=RANGE, as in "mu=(0, 1/2]" or M=2..5; may be repeated.'),
        ] = (),
        landscape: options.LandscapeName = None,
        length: options.Length = None,
        population: options.PopulationSize = None,
        mu: options.Mu = None,
        beta: options.Beta = None,
        setting: options.Settings = (),
        imports: options.Imports = (),
        digits: options.Digits = None,
        json: options.Json = False,
    ) -> None:
        from markov_exact.optima import optimize

        options.import_modules(imports)
        keys = options.given(
            model=model, landscape=landscape, L=length, M=population, mu=mu, beta=beta
        )
        keys |= options.settings(setting, keys)
        keys |= options.pairs(over, keys)
        if "digits" in keys:
            raise InputError("digits is an option of the command, not a parameter.")
        best = getattr(optimize, name)(formula, digits=digits, **keys)
        if json:
            fields = ("formula", "kind", "value", "at", "places", "attained", "domain")
            print_json({field: getattr(best, field) for field in fields})
        else:
            print(plain(best))
            print(plain(f"over {best.domain}"))

    command.__name__ = name
    command.__doc__ = f"Enclose the {extreme} value of a formula on ranges, and its place."
    return command


minimize, maximize = _command("minimize", "least"), _command("maximize", "greatest")
