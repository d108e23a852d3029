"""`markov-exact anneal`: where simulated annealing ends, without running it many times."""

from __future__ import annotations

from os.path import isfile
from typing import Annotated, Any

from markov_exact.cli import options
from markov_exact.cli.output import print_json
from markov_exact.cli.signatures import Argument, Option
from markov_exact.errors import InputError, TooLargeError

_ARTICLE_TEMPERATURE, _ARTICLE_STEPS = "5/log(n + 2)", 50_000
_INTERRUPTED = 130  # what a shell reports for Ctrl-C


def anneal(
    problem: Annotated[
        str | None,
        Argument(
            help="A problem file (energies, QUBO, CNF, distances or TSPLIB), or whatever "
            "--landscape takes. By default, the five cities of the TSP article."
        ),
    ] = None,
    landscape: options.LandscapeName = None,
    length: options.Length = None,
    file_format: Annotated[
        str | None,
        Option(
            "--format",
            help="energies, qubo, ising, qubo-matrix, cnf, distances or tsplib.",
            show_default="from the file's name",
        ),
    ] = None,
    k1: Annotated[
        str | None, Option(help="A tour's weight for length.", show_default="0.01")
    ] = None,
    k2: Annotated[str | None, Option(help="A tour's weight for penalty.", show_default="1")] = None,
    rule: Annotated[
        str | None,
        Option(
            help="metropolis, barker, threshold (the article's), or threshold:SCALE to accept a "
            "rise of up to SCALE times the temperature.",
            show_default="threshold for the five cities, otherwise metropolis",
        ),
    ] = None,
    temperature: Annotated[
        str | None,
        Option(help="A number, or a formula in the step n.", show_default=_ARTICLE_TEMPERATURE),
    ] = None,
    beta: Annotated[str | None, Option(help="1/temperature, given in the same way.")] = None,
    mu: Annotated[
        str | None, Option(help="Propose to flip each bit with this probability, not just one.")
    ] = None,
    steps: Annotated[int, Option(least=0, help="The number of proposals.")] = _ARTICLE_STEPS,
    start: Annotated[
        str | None, Option(help="The first string.", show_default="fair random bits")
    ] = None,
    tolerance: Annotated[
        str | None,
        Option(help="The probability that may be dropped to save time.", show_default="1e-10"),
    ] = None,
    runs: Annotated[
        int | None,
        Option("--sample", least=1, metavar="RUNS", help="Estimate from simulated runs instead."),
    ] = None,
    seed: Annotated[int | None, Option(help="The seed of --sample.", show_default="0")] = None,
    top: Annotated[int, Option(least=1, help="How many of the best energies to list.")] = 10,
    progress: Annotated[
        bool | None, Option(help="Show the time left.", show_default="on a terminal")
    ] = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.DecimalMark = None,
    header: options.Header = None,
    name_column: options.NameColumn = None,
    sheet: options.Sheet = None,
    json: options.Json = False,
) -> None:
    """Give the probability that annealing ends in each tour, or at each of the best energies.

    The law of all runs is followed step by step, with a bound on its error. Ctrl-C prints the
    result of the steps finished so far.
    """
    from markov_exact.chains.input.starts import UNIFORM
    from markov_exact.cli import anneal_report
    from markov_exact.landscapes.landscape import MAX_BITS, Landscape
    from markov_exact.modelling.runs import RunInterrupted
    from markov_exact.modelling.sampling.simulate import sample
    from markov_exact.models.annealing import SimulatedAnnealing

    if problem is not None and landscape is not None:
        raise InputError("Give the problem once: as the argument, or with --landscape.")
    if runs is None and seed is not None:
        raise InputError("--seed is for --sample; without it nothing is random.")
    if runs is not None and tolerance is not None:
        raise InputError("--tolerance is not for --sample, whose error falls with more runs.")
    source = landscape if problem is None else problem
    if rule is None:
        rule = "threshold" if source is None else "metropolis"
    heat = options.given(temperature=temperature, beta=beta)
    settings = (heat or {"temperature": _ARTICLE_TEMPERATURE}) | options.given(mu=mu)
    arguments = {"rule": _read_rule(rule), **settings}
    first, status = UNIFORM if start is None else start, 0
    reading = options.given(format=file_format, k1=k1, k2=k2, encoding=encoding, sheet=sheet)
    reading |= options.given(
        delimiter=delimiter, decimal=decimal, header=header, name_column=name_column
    )
    model = energies = _read_problem(source, length, reading, may_be_large=runs is not None)
    if isinstance(energies, Landscape):
        model, arguments = SimulatedAnnealing(energies, **arguments), {}
    if runs is not None:
        found = sample(model, steps, runs, seed or 0, first, progress=progress, **arguments)
        outcome = anneal_report.of_sample(found, energies, top)
    else:
        try:
            run = model.run(steps, first, tolerance=tolerance, progress=progress)
        except RunInterrupted as stop:
            run, status = stop.run, _INTERRUPTED
        except TooLargeError as error:
            if energies.L > MAX_BITS:  # a sample needs the table too
                raise
            message = str(error).replace("tolerance=", "--tolerance=")
            raise TooLargeError(f"{message} --sample RUNS gives an estimate.") from None
        outcome = anneal_report.of_run(run, energies, top)
    name = "the five cities" if source is None else source
    report = {"problem": name, "bits": energies.L, "rule": rule, **settings, **outcome}
    report["interrupted"] = bool(status)
    (print_json if json else anneal_report.print_report)(report)
    raise SystemExit(status)


def _read_rule(text: str) -> Any:
    from markov_exact.models.annealing.rules import Threshold, read_rule

    name, colon, scale = text.partition(":")
    return Threshold(scale) if colon and name == "threshold" else read_rule(text)


def _read_problem(
    source: str | None, length: int | None, reading: dict[str, Any], may_be_large: bool
) -> Any:
    """Return a `Landscape`, or a `LargeProblem` for a QUBO file that is past one."""
    from markov_exact import landscapes
    from markov_exact.formats.files import ENCODING, as_path, extension, naming, read_text
    from markov_exact.formats.landscapes.landscape_files import read_landscape
    from markov_exact.formats.landscapes.problem_files import QUADRATIC_FORMATS, read_qubo_terms
    from markov_exact.modelling.landscape_keys import resolve_landscape
    from markov_exact.models import examples
    from markov_exact.models.large_problem import MOST_BITS, LargeProblem

    if source is None:
        if length is not None or reading.keys() - {"k1", "k2"}:
            raise InputError(
                "-L, --format and the like describe a problem of your own; name it too."
            )
        return landscapes.tsp(examples.FIVE_CITY_DISTANCES, **reading)
    if not isfile(source):
        found = resolve_landscape(source, length)
        if reading:
            option = min(reading).replace("_", "-")
            raise InputError(f"--{option} is for a problem file; leave it out.")
        return found
    try:
        return resolve_landscape(read_landscape(source, **reading), length)
    except TooLargeError as error:
        file_format = reading.get("format", extension(as_path(source)))
        if file_format not in QUADRATIC_FORMATS:
            raise
        if not may_be_large:
            raise TooLargeError(f"{error} --sample RUNS gives an estimate.") from None
    with naming(as_path(source)):
        text = read_text(source, reading.get("encoding", ENCODING))
        return read_qubo_terms(text, file_format, MOST_BITS).build(LargeProblem)
