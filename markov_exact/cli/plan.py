"""`markov-exact plan`: the report's parameters for a target, and its tests for a schedule."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Any

from markov_exact.cli import options
from markov_exact.cli.output import in_command_terms, plain, print_json, print_table
from markov_exact.cli.signatures import Option
from markov_exact.errors import InputError, TooLargeError

if TYPE_CHECKING:
    from markov_exact.theory.planning import Plan

_PLANNED = ("L", "M", "J", "delta", "epsilon", "mu", "beta", "generations", "evaluations")
_WIDTH = 100
_LONGEST_COUNT = 10**200  # a table rounds longer ones; JSON keeps every digit


def plan(
    length: options.Length = None,
    population: options.PopulationSize = None,
    candidates: Annotated[
        int | None,
        Option("-J", "--candidates", help="The most candidates in a list.", show_default="M"),
    ] = None,
    delta: Annotated[
        str | None, Option(help="The gap between the two lowest energies, or a lower bound.")
    ] = None,
    epsilon: Annotated[
        str | None, Option("--epsilon", "--failure", help="The failure probability allowed.")
    ] = None,
    landscape: options.LandscapeName = None,
    crossover: Annotated[str | None, Option(help="one-point or uniform.")] = None,
    start: Annotated[
        str | None, Option(help='The first population, such as "00|00|01".', show_default="uniform")
    ] = None,
    alpha: Annotated[
        str | None, Option(help="Test the schedule mu = mu0 (1 + n/n0)**-alpha.")
    ] = None,
    b: Annotated[
        str | None,
        Option("-b", "--b", help="The schedule has beta = b log(1/mu), not a fixed beta."),
    ] = None,
    digits: options.Digits = None,
    floats: options.Floats = False,
    json: options.Json = False,
) -> None:
    """Plan a genetic algorithm for a failure probability, or test a schedule.

    With --landscape, the true least number of generations is given beside the report's, and a
    schedule is found to converge or not.
    """
    from markov_exact.modelling.keys import as_float_kind
    from markov_exact.modelling.landscape_keys import resolve_landscape
    from markov_exact.theory import planning

    if epsilon is None and alpha is None:
        raise InputError("Give --epsilon to plan a run, or --alpha to test a schedule.")
    if b is not None and alpha is None:
        raise InputError("-b describes a schedule; give --alpha too.")
    if start is not None and landscape is None:
        raise InputError("--start matters only on a given landscape; give --landscape too.")
    surface = None if landscape is None else resolve_landscape(landscape, length)
    length = length if surface is None else surface.L
    if length is None or population is None:
        raise InputError("Give the size of the model: -M, and -L or --landscape.")

    def number(text: str | None, name: str) -> Any:
        return as_float_kind(text, name) if floats and text else text

    results: dict[str, Any] = {}
    if epsilon is not None:
        found = planning.plan(
            length,
            population,
            candidates,
            number(delta, "delta"),
            number(epsilon, "epsilon"),
            digits=digits,
            **options.given(landscape=surface, crossover=crossover, start=start),
        )
        results["plan"] = {name: getattr(found, name) for name in _PLANNED}
        results["plan"] |= {} if surface is None else _truth(found)
    if alpha is not None:
        gap = delta if surface is None else planning.read_delta(delta, surface)
        tests = planning.guarantees(length, population, alpha, b, gap, digits=digits)
        results["schedule"] = {k: {**v._asdict(), "status": v.status} for k, v in tests.items()}
        if surface is not None:
            results["sharp"] = _sharp(surface, population, alpha, b, crossover)
    if json:
        print_json(results)
    else:
        _show(results)


def _truth(found: Plan) -> dict[str, Any]:
    """Return the true counts, or why they are out of reach; the plan stands without them."""
    try:
        least = found.least_generations
    except TooLargeError as error:
        return {"least_generations": None, "refused": in_command_terms(error)}
    return {"least_generations": least, "least_evaluations": found.least_evaluations}


def _sharp(surface: Any, M: int, alpha: str, b: str | None, crossover: Any) -> dict[str, Any]:
    """Return the sharp test, or why it is out of reach; the sufficient ones stand without it."""
    from markov_exact.theory.convergence import InexactExponentsError
    from markov_exact.theory.planning import guarantees

    try:
        found = guarantees(None, M, alpha, b, landscape=surface, crossover=crossover)["sharp"]
    except (InexactExponentsError, TooLargeError) as error:
        return {"status": None, "refused": in_command_terms(error)}
    return {**found._asdict(), "status": found.status}


def _show(results: dict[str, Any]) -> None:
    from markov_exact.arithmetic.encoding import number_text
    from markov_exact.arithmetic.exact import exact

    def text(value: Any) -> str:
        if not isinstance(value, int):
            return number_text(value)
        return str(exact(value)) if value < _LONGEST_COUNT else number_text(exact(value))

    if planned := dict(results.get("plan", {})):
        refused = planned.pop("refused", None)
        rows = ((k.replace("_", " "), text(v)) for k, v in planned.items() if v is not None)
        print_table(["Quantity", "Value"], rows)
        if refused:
            print(plain(refused))
    if tests := results.get("schedule"):
        print(end="\n" if planned else "")
        print_table(
            ["As n grows", "Sufficient condition", "Status", "Rate"],
            (
                (x["conclusion"], x["condition"], x["status"], _order(x["rate"]))
                for x in tests.values()
            ),
        )
        if not all(test["holds"] for test in tests.values()):
            print('"Not guaranteed" means that the report leaves it open, not that it fails.')
    if sharp := results.get("sharp"):
        print("\n" + fill(plain(_verdict(sharp)), _WIDTH))


def _verdict(sharp: dict[str, Any]) -> str:
    if sharp["status"] is None:
        return f"Convergence on this landscape was not decided. {sharp['refused']}"
    why = "a stochastically stable population holds no optimum, so no alpha will do"
    if sharp["failure_order"]:
        why = f"failure tends to 0 just for {sharp['condition']}"
    return f"On this landscape the schedule {sharp['status']}: {why} ({sharp['theorem']})."


def _order(rate: Any) -> str:
    return "" if rate is None else f"O(n**-({rate}))"
