"""`markov-exact sweep`: named quantities over a grid of parameters."""

from __future__ import annotations

from inspect import signature
from pathlib import Path
from typing import Annotated

from markov_exact.cli import options
from markov_exact.cli.output import print_json, print_table
from markov_exact.cli.signatures import Argument, Option
from markov_exact.errors import InputError


def sweep(
    model: Annotated[
        str, Argument(help="ga, elitist, selection, sa, qa, chain, or an imported model.")
    ],
    quantity: Annotated[
        tuple[str, ...], Option("--quantity", "-q", help="What to compute; may be repeated.")
    ] = (),
    grid: Annotated[
        tuple[str, ...],
        Option(
            help="NAME=VALUES, as in M=2..5, mu=1/10,1/4, mu=0..1/2:11 or mu=1e-9..0.1:9:log; "
            "may be repeated."
        ),
    ] = (),
    landscape: options.LandscapeName = None,
    length: options.Length = None,
    population: options.PopulationSize = None,
    mu: options.Mu = None,
    beta: options.Beta = None,
    setting: options.Settings = (),
    imports: options.Imports = (),
    out: Annotated[
        Path | None, Option(help="A .csv or .jsonl file. The same command resumes it.")
    ] = None,
    list_quantities: Annotated[
        bool, Option("--list", help="List its quantities and keys.")
    ] = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    digits: options.Digits = None,
    floats: options.Floats = False,
    json: options.Json = False,
) -> None:
    """Compute quantities at every point of a grid, into a tidy table.

    A point that fails is recorded with its error; the exit status is 2 only if all of them do.
    """
    from markov_exact.modelling.registry import find_family, quantities_of
    from markov_exact.sweeps.sweep import sweep as run_sweep

    options.import_modules(imports)
    if list_quantities:
        listed = quantities_of(model).values()
        print_table(["Quantity", "Meaning"], [(x.name, x.description) for x in listed])
        print()
        print_table(["Key", "Meaning"], [(k, x.help) for k, x in find_family(model).keys.items()])
        return
    fixed = options.given(landscape=landscape, L=length, M=population, mu=mu, beta=beta)
    fixed |= options.settings(setting, fixed)
    axes = options.pairs(grid)
    if reserved := fixed.keys() & (signature(run_sweep).parameters.keys() - {"parameters"}):
        raise InputError(f"{reserved.pop()} is an option of the command, not a parameter.")
    result = run_sweep(
        model,
        quantity,
        axes,
        out=out,
        digits=digits,
        floats=floats,
        workers=workers,
        executor=scheduler,
        **fixed,
    )
    if json:
        print_json({"records": result.records})
    elif out:
        print(f"Wrote {len(result.records):,} results to {out}; {len(result.errors):,} failed.")
    else:
        columns = [*result.axes, "quantity"]
        rows = (
            [*(x[column] for column in columns), x["value"] or x["exact"] or x["error"]]
            for x in result.records
        )
        print_table([*columns, "value"], rows)
    if len(result.errors) == len(result.records):
        raise InputError(f"Every point failed. {result.errors[0]['error']}")
