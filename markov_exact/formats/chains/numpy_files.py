"""NumPy's .npy and .npz files, the latter also as SciPy saves sparse matrices. Never pickles."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np

from markov_exact.arithmetic.arithmetics import Array
from markov_exact.chains.input.entries import summed_entries
from markov_exact.errors import FormatError
from markov_exact.formats.chains.export import Export
from markov_exact.formats.chains.listing import Listing
from markov_exact.formats.fields import distinct
from markov_exact.formats.files import atomic_write, open_archive, read_bytes, reading_binary
from markov_exact.formats.notes import Note, encode
from markov_exact.formats.options import Options
from markov_exact.limits import magnitude, require_affordable

_NO_POSITIONS = np.zeros(0, np.int64)


def load_array(data: bytes) -> Array:
    """Return the array of numbers or text in the contents of a .npy file."""
    with reading_binary(".npy array of numbers or text"):
        array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    if array.dtype.kind not in "biufSU" or array.size > len(data):
        raise FormatError(f"The array holds {array.dtype}; save real numbers, or text for them.")
    with reading_binary(".npy array of text"):
        return array.astype(str) if array.dtype.kind == "S" else array


def read_npy(path: Path, options: Options) -> Listing:
    """Return the matrix in a .npy file."""
    return _full(load_array(read_bytes(path)))


def _full(matrix: Array) -> Listing:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise FormatError(f"The array has shape {matrix.shape}; save a square matrix.")
    size = len(matrix)
    if matrix.dtype.kind != "U":
        return Listing(size, _NO_POSITIONS, _NO_POSITIONS, matrix)
    with reading_binary(".npy array of text"):
        texts, codes = distinct(matrix.ravel().tolist())
    rows, columns = np.divmod(np.arange(matrix.size), max(size, 1))
    return Listing(size, rows, columns, codes, texts)


def read_npz(path: Path, options: Options) -> Listing:
    """Return a sparse matrix, the only array, or the array "matrix" with its "states"."""
    with reading_binary(".npz archive"):
        archive = open_archive(read_bytes(path))
        arrays = {
            name.removesuffix(".npy"): load_array(archive.read(name)) for name in archive.namelist()
        }
        if {"format", "shape"} <= arrays.keys():
            return _sparse(arrays)
        names = arrays.pop("states", None)
        if len(arrays) != 1 and "matrix" not in arrays:
            raise FormatError(
                f"It holds {len(arrays)} arrays; save the transition matrix alone, or as 'matrix'."
            )
        listing = _full(arrays["matrix"] if "matrix" in arrays else arrays.popitem()[1])
        listing.note = Note(states=None if names is None else list(map(encode, names.tolist())))
        return listing


def _sparse(arrays: dict[str, Array]) -> Listing:
    from scipy import sparse

    layout, (size, width) = arrays["format"].item(), arrays["shape"].tolist()
    data = arrays["codes" if "texts" in arrays else "data"]
    if size != width or size > len(data) or layout not in ("coo", "csr", "csc"):
        raise FormatError(
            f"It holds a {size} by {width} {layout} matrix with {len(data)} entries; save a "
            "square one as csr, csc or coo, with a transition from every state."
        )
    matrix: Any
    if layout == "coo":
        places = tuple(arrays["coords"]) if "coords" in arrays else (arrays["row"], arrays["col"])
        matrix = sparse.coo_array((data, places), shape=(size, size))
    else:
        compressed: Any = sparse.csr_array if layout == "csr" else sparse.csc_array
        matrix = compressed((data, arrays["indices"], arrays["indptr"]), shape=(size, size))
        matrix.check_format(full_check=True)
        matrix = matrix.tocoo()
    texts = None
    if "texts" in arrays:
        texts = arrays["texts"].tobytes().decode().split("\n")
        if data.dtype.kind != "i" or not 0 <= data.min() <= data.max() < len(texts):
            raise FormatError("Its codes do not match its texts; write the file again.")
    else:
        matrix = summed_entries(matrix)
    note = Note.from_text(arrays["note"].tobytes().decode()) if "note" in arrays else Note()
    return Listing(size, matrix.row, matrix.col, matrix.data, texts, note=note)


def write_npy(export: Export, path: Path) -> None:
    """Write a full matrix of doubles, which is all that the format holds."""
    if export.doubles is None or export.note(floats=False).as_json():
        raise FormatError(
            ".npy holds floats alone, without exact numbers, names, labels or rewards; "
            "write .npz or .json to keep them, or pass lossy=True."
        )
    require_affordable(
        f"A full matrix of {magnitude(export.size)} states",
        memory=16 * export.size**2,
        way_out="write .npz, which leaves out zeros",
    )
    matrix = np.zeros((export.size, export.size))
    matrix[export.rows, export.columns] = export.doubles
    with atomic_write(path) as stream:
        np.save(stream, matrix)


def write_npz(export: Export, path: Path) -> None:
    """Write SciPy's coo layout. Exact entries are `codes` into the lines of `texts`."""
    arrays: dict[str, Any] = {"format": b"coo", "shape": (export.size, export.size)}
    arrays |= {"row": export.rows, "col": export.columns}
    if export.doubles is None:
        arrays |= {"codes": export.codes, "texts": _as_bytes("\n".join(export.texts))}
    else:
        arrays["data"] = export.doubles
    if note := export.note(floats=False).as_text():
        arrays["note"] = _as_bytes(note)
    buffer = io.BytesIO()  # an archive is written with seeks, which a gzip stream refuses
    np.savez_compressed(buffer, **arrays)
    with atomic_write(path) as stream:
        stream.write(buffer.getbuffer())


def _as_bytes(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)
