"""Read a landscape from a table of energies or from the file of a problem."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from markov_exact import landscapes
from markov_exact.arithmetic.expression import Expression, rational
from markov_exact.errors import FormatError
from markov_exact.formats.chains.json_files import number_as_text
from markov_exact.formats.chains.numpy_files import load_array
from markov_exact.formats.files import (
    ENCODING,
    FilePath,
    as_path,
    collector_paused,
    extension,
    naming,
    read_bytes,
    read_text,
)
from markov_exact.formats.landscapes.energy_tables import counting_order, read_energy_table
from markov_exact.formats.landscapes.problem_files import (
    QUADRATIC_FORMATS,
    read_formula_file,
    read_qubo_terms,
)
from markov_exact.formats.landscapes.tsplib import read_tsplib
from markov_exact.formats.notes import load_json
from markov_exact.formats.numbers import Place, read_floats, read_formulas
from markov_exact.formats.options import Options, chosen_format
from markov_exact.formats.tables.grids import Grid
from markov_exact.formats.tables.squares import read_square
from markov_exact.landscapes.landscape import Landscape
from markov_exact.limits import flag


@dataclass(frozen=True)
class _Source:
    """A file, and the caller's wishes about it."""

    path: Path
    options: Options
    floats: bool
    penalties: dict[str, Any]

    def text(self) -> str:
        return read_text(self.path, self.options.encoding)

    def numbers(self, texts: list[str], place: Place) -> list[Any]:
        return read_floats(texts, place).tolist() if self.floats else read_formulas(texts, place)

    def number(self, formula: Expression) -> Any:
        return self.numbers([str(formula)], lambda _: "a value")[0] if self.floats else formula


def read_landscape(
    path: FilePath,
    format: str | None = None,
    *,
    floats: bool = False,
    k1: Any = None,
    k2: Any = None,
    encoding: str = ENCODING,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    name_column: bool | None = None,
    sheet: str | None = None,
) -> Landscape:
    r"""Return the landscape in a file. Lower energy is better, and decimals are exact.

    Parameters
    ----------
    path
        The file. If its name ends in .gz it is decompressed.
    format : optional
        "energies", "qubo", "ising", "coo", "qubo-matrix", "cnf", "distances" or "tsplib". By
        default the name's ending tells; a table, JSON or .npy file is taken to list energies.
    floats : bool
        Read each number as the nearest float.
    k1, k2 : optional
        For distances and TSPLIB, the weights of length and penalty in `landscapes.tsp`.
    encoding, delimiter, decimal, header, name_column, sheet : optional
        As for `read_chain`.

    Returns
    -------
    Landscape
        Of at most 25 bits.

    Raises
    ------
    FormatError
        If the file is damaged, or two readings of it fit.

    Notes
    -----
    Among several columns, that of the energies is named "energy". In a QUBO's matrix an empty cell
    is 0. Weighted DIMACS needs no "p" line, and a clause marked "h" weighs 1 more than all the soft
    ones. TSPLIB coordinates may be EUC, MAN, MAX, CEIL_2D, ATT or GEO; its diagonal is taken as 0.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "small.cnf")
    ...     _ = path.write_text("p cnf 2 2\n1 2 0\n-1 0\n")
    ...     read_landscape(path).optima
    ['01']
    """
    file = as_path(path)
    options = Options(encoding, delimiter, decimal, header, name_column, sheet)
    penalties = {name: value for name, value in (("k1", k1), ("k2", k2)) if value is not None}
    with naming(file), collector_paused():
        name = chosen_format(
            file, _BY_ENDING.get(extension(file)) if format is None else format, FORMATS
        )
        if penalties and name not in ("distances", "tsplib"):
            raise FormatError('k1 and k2 weigh a tour; leave them out, or pass format="distances".')
        return FORMATS[name](_Source(file, options, flag("floats", floats), penalties))


def _energies(source: _Source) -> Landscape:
    if extension(source.path) == "npy":
        array = load_array(read_bytes(source.path))
        if array.ndim != 1:
            raise FormatError(f"The array has shape {array.shape}; save one list of energies.")
        if array.dtype.kind == "f":
            return Landscape(array)
        return _landscape(source, None, array.astype(str).tolist(), lambda i: f"entry {i}")
    if extension(source.path) != "json":
        return _landscape(source, *read_energy_table(Grid(source.path, source.options)))
    document = load_json(source.text())
    if not isinstance(document, list | dict):
        raise FormatError('Expected a list of energies, or a table such as {"0": 1, "1": 0}.')
    keys = list(document) if isinstance(document, dict) else None
    values = document.values() if isinstance(document, dict) else document
    texts = [number_as_text(value, f"Entry {i}") for i, value in enumerate(values)]
    return _landscape(source, keys, texts, lambda i: f"entry {i}")


def _landscape(
    source: _Source, keys: list[str] | None, texts: list[str], place: Place
) -> Landscape:
    energies = source.numbers(texts, place)
    if keys is not None:
        energies = [energies[position] for position in counting_order(keys, place)]
    return Landscape(energies)


def _square(source: _Source) -> tuple[list[list[Any]], list[list[bool]], list[str] | None]:
    """Return a table's numbers with 0 in empty cells, which cells are filled, and its names."""
    square = read_square(Grid(source.path, source.options))
    texts = ["" if text == "-" else text for text in square.texts]
    numbers = source.numbers([text or "0" for text in texts], square.place)
    codes = square.codes.tolist()
    filled = [[bool(texts[code]) for code in row] for row in codes]
    return [[numbers[code] for code in row] for row in codes], filled, square.names


def _qubo_matrix(source: _Source) -> Landscape:
    matrix, _, names = _square(source)
    variables: Sequence[Any] = names or range(len(matrix))
    rows = zip(variables, matrix, strict=True)
    terms = {(x, y): value for x, row in rows for y, value in zip(variables, row, strict=True)}
    return Landscape.from_qubo(terms, variables=variables)


def _distances(source: _Source) -> Landscape:
    matrix, filled, names = _square(source)
    for i, row in enumerate(filled):
        for j in (j for j, is_filled in enumerate(row) if not is_filled and j != i):
            if not filled[j][i]:
                raise FormatError(f"No distance is given between rows {i + 1} and {j + 1}; add it.")
            matrix[i][j] = matrix[j][i]
    return landscapes.tsp(matrix, cities=names, **source.penalties)


def _tsplib(source: _Source) -> Landscape:
    matrix = [[source.number(rational(x)) for x in row] for row in read_tsplib(source.text())]
    cities = list(map(str, range(1, len(matrix) + 1)))
    return landscapes.tsp(matrix, cities=cities, **source.penalties)


def _quadratic(source: _Source, format: str) -> Landscape:
    problem = read_qubo_terms(source.text(), format)
    terms = {pair: source.number(value) for pair, value in problem.terms.items()}
    landscape: Landscape = problem._replace(terms=terms).build(Landscape)
    return landscape


def _cnf(source: _Source) -> Landscape:
    clauses, weights, length = read_formula_file(source.text(), extension(source.path) == "wcnf")
    return landscapes.max_sat(clauses, length, map(source.number, weights))


FORMATS: dict[str, Callable[[_Source], Landscape]] = {
    "energies": _energies,
    **{name: partial(_quadratic, format=name) for name in QUADRATIC_FORMATS},
    "qubo-matrix": _qubo_matrix,
    "cnf": _cnf,
    "distances": _distances,
    "tsplib": _tsplib,
}
_BY_ENDING = {
    **dict.fromkeys(["csv", "tsv", "txt", "dat", "xlsx", "json", "npy"], "energies"),
    **dict.fromkeys(["wcnf", "dimacs"], "cnf"),
    **dict.fromkeys(["tsp", "atsp"], "tsplib"),
}
