"""`markov-exact analyze`: the true quantities of a model or of a chain in a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from os.path import isfile
from typing import TYPE_CHECKING, Annotated, Any

from markov_exact.cli import options
from markov_exact.cli.output import ExitStatus
from markov_exact.cli.signatures import Argument, Option
from markov_exact.errors import InputError, TooLargeError, UndecidedError, unknown_name
from markov_exact.limits import require_affordable, time_limit
from markov_exact.progress import reporting

if TYPE_CHECKING:
    from markov_exact.arithmetic.expression import Expression
    from markov_exact.chains.continuous.chain import AnyChain
    from markov_exact.cli.findings import Findings
    from markov_exact.modelling.subject import Subject

_MOST_LAW_ENTRIES = 200_000
_MOST_SQUARED = 1000  # states, past which a mixing time would outlast all the rest


def analyze(
    source: Annotated[
        str, Argument(metavar="MODEL|FILE", help="ga, sa, another model, or a file.")
    ],
    landscape: options.LandscapeName = None,
    length: options.Length = None,
    population: options.PopulationSize = None,
    mu: options.Mu = None,
    beta: options.Beta = None,
    crossover: Annotated[str | None, Option(help="For ga: one-point or uniform.")] = None,
    rule: Annotated[str | None, Option(help="For sa: metropolis, barker or threshold.")] = None,
    setting: options.Settings = (),
    imports: options.Imports = (),
    target: Annotated[
        tuple[str, ...], Option(help="A label or a state to be hit; repeat it for several.")
    ] = (),
    quantity: Annotated[
        tuple[str, ...], Option("--quantity", "-q", help="Report only this; may be repeated.")
    ] = (),
    everything: Annotated[
        bool, Option("--all", help="Add the contraction coefficients, as --json does.")
    ] = False,
    explain: Annotated[bool, Option("--explain", help="Say what each term means.")] = False,
    states: Annotated[bool, Option("--states", help="List the values of every state.")] = False,
    symbol: Annotated[tuple[str, ...], Option(help="A name that may stand as a symbol.")] = (),
    columns: options.Columns = None,
    normalize: options.Normalize = False,
    absorbing: options.Absorbing = False,
    end: Annotated[
        tuple[str, ...], Option(help="Like --absorbing, for this state only; may be repeated.")
    ] = (),
    rates: options.Rates = False,
    file_format: Annotated[
        str | None, Option("--format", help="The file's format, if its name does not tell.")
    ] = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.DecimalMark = None,
    header: options.Header = None,
    name_column: options.NameColumn = None,
    sheet: options.Sheet = None,
    seconds: options.TimeLimit = 30,
    digits: options.Digits = None,
    floats: options.Floats = False,
    json: options.Json = False,
) -> None:
    """Report the stationary law, gap and other quantities of a model or a chain.

    For ga, each stands beside the report's bound on it. A value marked ~ is an exact fraction,
    shortened for the screen.
    """
    from markov_exact.arithmetic.precision import read_digits
    from markov_exact.cli.analysis_report import print_findings, print_findings_json, print_glossary
    from markov_exact.cli.findings import Findings
    from markov_exact.modelling.registry import registry

    options.import_modules(imports)
    read_digits(digits)
    of_model = options.given(
        landscape=landscape,
        L=length,
        M=population,
        mu=mu,
        beta=beta,
        crossover=crossover,
        rule=rule,
    )
    settings = options.settings(setting, of_model)
    of_file = options.given(
        convention=None if columns is None else "columns" if columns else "rows",
        normalize=normalize or None,
        absorbing=end or absorbing or None,
        rates=rates or None,
        format=file_format,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        header=header,
        name_column=name_column,
        sheet=sheet,
    )
    is_file = isfile(source) and not of_model and not settings
    is_model = not is_file and source in registry().families.keys() - {"chain"}
    if misplaced := list(of_file if is_model else of_model):
        raise InputError(
            f"The option for {misplaced[0]} belongs with {'a file' if is_model else 'a model'}, "
            f"not with {source!r}."
        )
    if is_model:
        subject = _model_subject(source, of_model | settings, symbol, floats)
    else:
        subject = _file_subject(source, of_file, settings, symbol, floats)
    given = of_model | settings
    title = subject.type.title if is_model else source
    if given or is_model:
        title += f" ({', '.join(f'{key} = {value}' for key, value in given.items())})"
    with time_limit(seconds):
        if target:
            subject.parameters["target"] = _target_states(subject.chain, target)
        findings = Findings(subject, digits)
        names = list(quantity) or _default_names(subject, is_model, everything or json)
        is_brief = not (is_model or quantity or everything or json)
        if is_brief and "mixing_time" in names and subject.chain.n_states > _MOST_SQUARED:
            names.remove("mixing_time")
            findings.notes.append("The mixing time takes a full matrix; add -q mixing_time for it.")
        with reporting(None, len(names), "Quantities") as report:
            _gather(findings, names, bool(quantity), report)
        if states or not (is_model or quantity):
            _gather_states(findings, _has_target(subject))
    if json:
        print_findings_json(findings, given if is_model else {"file": source, **given})
    else:
        print_findings(findings, title, states, states_first=not (is_model or quantity))
        if explain:
            print_glossary(findings)
    if quantity and any(isinstance(error, UndecidedError) for error in findings.skipped.values()):
        raise SystemExit(ExitStatus.UNDECIDED)


def _model_subject(
    name: str, keys: dict[str, Any], symbols: Sequence[str], floats: bool
) -> Subject:
    from markov_exact.arithmetic.input.parser import declaring
    from markov_exact.modelling.keys import check_keys, read_numbers
    from markov_exact.modelling.registry import find_family
    from markov_exact.modelling.subject import Subject

    family = find_family(name).for_keys(dict.fromkeys(symbols) | keys)
    if "chain" not in family.offers:
        raise InputError(f"The model {name} has no chain; compute its quantities with sweep.")
    check_keys({key: [value] for key, value in keys.items()}, family)
    with declaring(symbols):
        numbers = read_numbers(keys, family)
    _require_declared(numbers, symbols)
    return Subject(family, keys | numbers, floats)


def _file_subject(
    path: str, reading: dict[str, Any], values: dict[str, Any], symbols: Sequence[str], floats: bool
) -> Subject:
    from markov_exact.arithmetic.input.parser import declaring
    from markov_exact.arithmetic.input.reading import read_number
    from markov_exact.formats.chains.chain_files import read_chain
    from markov_exact.modelling.registry import find_family
    from markov_exact.modelling.subject import Subject

    chain = read_chain(path, symbols=[*symbols, *values], floats=floats and not values, **reading)
    if values:
        with declaring(symbols):
            numbers = {name: read_number(value, name) for name, value in values.items()}
        _require_declared(numbers, symbols)
        chain = chain.subs(numbers).to_float() if floats else chain.subs(numbers)
    return Subject(find_family("chain"), {"chain": chain}, floats)


def _require_declared(numbers: dict[str, Expression], symbols: Sequence[str]) -> None:
    """A mistyped number must not quietly become a symbol."""
    for key, number in numbers.items():
        if stray := number.symbols - set(symbols):
            raise InputError(
                f"{key} must be a number, but {min(stray)!r} is a name; "
                f"to keep it as a symbol, pass --symbol {min(stray)}."
            )


def _target_states(chain: AnyChain, names: Sequence[str]) -> Any:
    if len(names) == 1 and names[0] in chain.labels:
        return chain.labels[names[0]]
    by_text = None
    members: list[Any] = []
    for name in names:
        if name in chain.labels or name in chain.states:
            members += chain.labels.get(name, [name])
            continue
        by_text = by_text or {str(state): state for state in chain.states[: 2**20]}
        if name not in by_text:
            raise unknown_name("label or state", name, [*chain.labels, *list(by_text)[:2000]])
        members.append(by_text[name])
    return members


def _is_plain(subject: Subject) -> bool:
    """Return whether a model leaves it to `analyze` which quantities matter."""
    from markov_exact.modelling.parametrised import Parametrised

    return subject.type.reported == Parametrised.reported


def _has_target(subject: Subject) -> bool:
    has_own = _is_plain(subject) and subject.type.target is not None
    return has_own or "target" in subject.parameters


def _default_names(subject: Subject, is_model: bool, everything: bool) -> list[str]:
    from markov_exact.chains.input.starts import UNIFORM
    from markov_exact.cli.findings import COMMON
    from markov_exact.modelling.registry import find_quantity

    family = subject.type
    has_start = is_model or subject.chain.start is not UNIFORM
    of_target = ["runtime", "pi_target"] if has_start else ["pi_target"]
    # The report bounds the coefficients of a genetic algorithm, so there they are always shown.
    others = COMMON * (everything or family.source == "ga")
    names = dict.fromkeys([*of_target * _has_target(subject), *family.reported, *others])
    return [name for name in names if find_quantity(name, family).has_meaning(subject)]


def _gather(
    findings: Findings, names: list[str], is_chosen: bool, report: Callable[[int], object]
) -> None:
    from markov_exact.modelling.registry import find_quantity

    subject = findings.subject
    for done, name in enumerate([find_quantity(name, subject.type).name for name in names]):
        report(done)
        findings.add_quantity(name)
        # A model whose first quantity is out of reach is too large; so is a lone request.
        error = findings.skipped.get(name)
        is_main = not (is_chosen or _is_plain(subject)) and name == subject.type.reported[0]
        if error and (len(names) == 1 or (is_main and isinstance(error, TooLargeError))):
            raise error
    if subject.type.source == "ga":
        findings.add_bounds()


def _gather_states(findings: Findings, has_target: bool) -> None:
    chain = findings.subject.chain
    require_affordable(
        "Listing every state", memory=1000 * chain.n_states, way_out="leave out --states"
    )
    digits, found = findings.digits, findings.per_state
    classes = found["recurrent_classes"] = chain.recurrent_classes()
    if len(classes) == 1:
        findings.attempt("stationary", lambda: chain.stationary_distribution(digits=digits), found)
    elif len(classes) * chain.n_states <= _MOST_LAW_ENTRIES:
        name = "stationary_distributions"
        findings.attempt(name, lambda: chain.stationary_distributions(digits=digits), found)
    else:
        findings.skipped["stationary_distributions"] = TooLargeError(
            f"There are {len(classes):,}, one for each recurrent class: too many to list."
        )
    if has_target:
        target = findings.subject.target
        methods = {
            name: getattr(chain, name) for name in ("hitting_probabilities", "hitting_times")
        }
        for name, method in methods.items():
            findings.attempt(name, partial(method, target, digits=digits), found)
        for reward in chain.rewards:
            expected = partial(chain.expected_rewards, reward, target, digits=digits)
            findings.attempt(f"expected_rewards[{reward}]", expected, found)
