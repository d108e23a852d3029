"""Read and write chains in the usual file formats."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from markov_exact.chains.continuous.chain import AnyChain, ContinuousChain
from markov_exact.chains.input.matrix_input import is_by_columns
from markov_exact.chains.input.reading import Reading
from markov_exact.errors import FormatError, InputError, excerpt
from markov_exact.formats.chains.drn import read_drn, write_drn
from markov_exact.formats.chains.export import Export
from markov_exact.formats.chains.json_files import read_json, write_json
from markov_exact.formats.chains.listing import Listing, build_chain
from markov_exact.formats.chains.matrix_market import read_mtx, write_mtx
from markov_exact.formats.chains.numpy_files import read_npy, read_npz, write_npy, write_npz
from markov_exact.formats.chains.prism import read_tra, write_tra
from markov_exact.formats.chains.rate_export import RateExport
from markov_exact.formats.chains.tables import read_edges, read_table, write_edges, write_table
from markov_exact.formats.files import ENCODING, FilePath, as_path, collector_paused, naming
from markov_exact.formats.options import Options, chosen_format
from markov_exact.limits import flag

Reader = Callable[[Path, Options], Listing]
Writer = Callable[[Export, Path], None]

FORMATS: dict[str, tuple[Reader, Writer | None]] = {
    "csv": (read_table, partial(write_table, delimiter=",")),
    **dict.fromkeys(["tsv", "txt", "dat"], (read_table, partial(write_table, delimiter="\t"))),
    "xlsx": (partial(read_table, is_workbook=True), None),
    "json": (read_json, write_json),
    "npy": (read_npy, write_npy),
    "npz": (read_npz, write_npz),
    "mtx": (read_mtx, write_mtx),
    **dict.fromkeys(["edges", "edgelist"], (read_edges, write_edges)),
    "tra": (read_tra, write_tra),
    "storm": (read_tra, partial(write_tra, for_storm=True)),
    "drn": (read_drn, write_drn),
}
# These name the source and the target of each transition, so no convention applies to them.
_DIRECTED = ("drn", "tra", "storm", "edges", "edgelist")
_TYPED = ("drn", "tra", "storm")


def read_chain(
    path: FilePath,
    format: str | None = None,
    *,
    convention: str | None = None,
    normalize: bool = False,
    absorbing: bool | Collection[Hashable] = False,
    rates: bool = False,
    floats: bool = False,
    symbols: Iterable[str] = (),
    encoding: str = ENCODING,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    name_column: bool | None = None,
    sheet: str | None = None,
) -> Any:
    r"""Return the chain in a file. Decimals in text are exact: 0.1 is 1/10.

    Parameters
    ----------
    path
        The file. If its name ends in .gz it is decompressed.
    format : optional
        csv, tsv, txt, xlsx, json, npy, npz, mtx, edges, tra or drn; by default the name's ending.
    convention : "rows" or "columns"
        Which of the two hold the moves out of a state. By default rows do, unless a table's
        headings say otherwise.
    normalize : bool
        Divide each row by its sum, to accept counts or rounded probabilities; not for rates.
    absorbing : bool or list
        Let a state with no way out stay put. A list names all such states.
    floats : bool
        Read each entry as the nearest float, which gives a float chain.
    symbols : optional
        The names of the parameters that entries may use. Any other word is an error.
    rates : bool
        The numbers are rates, in a file that does not say so itself.
    encoding : str
        That of a text file.
    delimiter, decimal, header, name_column, sheet : optional
        The layout of a table, needed only where its contents leave a doubt: the character between
        cells (" " for any blank space), the decimal mark, whether the first row and the first
        column hold names, and the name of a workbook's sheet.

    Returns
    -------
    MarkovChain or ContinuousChain
        The second for rates.

    Raises
    ------
    FormatError
        If the file is damaged, or two readings of it fit.

    Notes
    -----
    A table's cells lie between commas, semicolons, tabs, bars or spaces, also as Markdown, numpy,
    pandas and R print them. An empty cell is 0 if a sum confirms it. Names on the two sides may
    come in any order, and differ in case, as 1 and 1.0 do, or by words that a whole side shares.
    They are integers if all are written so; 01 stays text. A row with no column is a start state. A
    row or column of totals is left out where sums prove it. A title with one cell for
    each column, and no spaces between them, is taken for names.

    A list of transitions has two columns with the same names. Of several columns of weights, that
    whose sums are 1 is taken or, with `normalize`, the counts behind it. An edge list without
    weights gives the random walk, with `normalize`.

    In JSON, "P" or "transition_matrix" also names the matrix. An .npz file holds a SciPy csr, csc
    or coo matrix, or one array (or that named "matrix") with optional "states". Matrix Market may
    be coordinate or array; real, integer or pattern; general or symmetric. There, and in a model
    checker's file, repeated transitions add up. A CTMC's loops are dropped, and the reward of an
    action counts at the rate at which it is taken.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "weather.csv")
    ...     _ = path.write_text("Weather\n;sun;rain\nsun;0,9;0,1\nrain;50%;50%\n")
    ...     read_chain(path).stationary_distribution()
    Distribution({'sun': 5/6, 'rain': 1/6})
    """
    file = as_path(path)
    if not isinstance(symbols, Iterable):
        raise InputError(f"symbols must list names, as in ['p'], not {excerpt(symbols)}.")
    reading = Reading(convention, normalize, absorbing)
    reading = reading.as_rates() if flag("rates", rates) else reading
    names = (symbols,) if isinstance(symbols, str) else tuple(map(str, symbols))
    options = Options(encoding, delimiter, decimal, header, name_column, sheet, names, reading)
    with naming(file), collector_paused():
        name = chosen_format(file, format, FORMATS)
        if reading.by_columns and name in _TYPED:
            raise _has_no_columns(name)
        read, _ = FORMATS[name]
        return build_chain(read(file, options), reading, flag("floats", floats), names)


def write_chain(
    chain: AnyChain,
    path: FilePath,
    format: str | None = None,
    *,
    convention: str = "rows",
    lossy: bool = False,
) -> None:
    """Write a chain so that `read_chain` gets it back. The file appears whole or not at all.

    What the format has no place for (labels in CSV, names in Matrix Market, that the numbers are
    floats) goes in a one-line note where other programs pass over it; for .tra, in a file beside
    it, which is refused once the .tra file has changed.

    Parameters
    ----------
    chain, path, format
        As for `read_chain`; xlsx cannot be written. "storm" writes .tra and .lab in Storm's
        dialect, where "tra" writes PRISM's.
    convention : "rows" or "columns"
        Which of the two sum to 1 in the file. Where the sums cannot show that, the note does.
    lossy : bool
        Write no note, and round entries that the format cannot hold, where it would be refused.

    Notes
    -----
    Other programs see 17 digits in Matrix Market and .tra, and in DRN where an entry is irrational.
    A name such as ``=1+1`` is written after an apostrophe, and read back without it.

    PRISM and Storm need the label "init". It goes on the states of the chain's `start`, or else on
    the chain's own of that name, or on the first; reading undoes that. They see the name "at risk"
    as "at_risk", and no reward that the format cannot hold. Storm reads rational functions of
    symbols in DRN alone. Both round an entry below 5e-324 to 0, except Storm in exact mode. In a
    CTMC, a state with no way out gets a loop of rate 1, as they expect.

    Examples
    --------
    >>> import tempfile
    >>> from markov_exact import MarkovChain
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_chain(MarkovChain([["1/3", "2/3"], [1, 0]]), f"{folder}/chain.mtx")
    ...     read_chain(f"{folder}/chain.mtx").matrix()[0, 0]
    Exact(1, 3)
    """
    if not isinstance(chain, AnyChain):
        raise InputError(f"write_chain takes a MarkovChain and then a path, not {excerpt(chain)}.")
    file, by_columns, lossy = as_path(path), is_by_columns(str(convention)), flag("lossy", lossy)
    with naming(file):
        name = chosen_format(file, format, FORMATS)
        _, write = FORMATS[name]
        if write is None:
            raise FormatError(f"{name} is only read; write .csv, which any spreadsheet opens.")
        if by_columns and name in _DIRECTED:
            raise _has_no_columns(name)
        if isinstance(chain, ContinuousChain):
            if name not in _TYPED:
                raise FormatError(f"{name} cannot say that it holds rates; write .drn or .tra.")
            write(RateExport(chain, lossy), file)
            return
        if lossy and (name == "npy" or (name == "mtx" and chain.kind == "irrational")):
            chain = chain.to_float()
        write(Export(chain, by_columns, lossy, keep_exact=name == "json"), file)


def _has_no_columns(format: str) -> FormatError:
    return FormatError(f"{format} lists transitions, not columns; leave out the convention.")
