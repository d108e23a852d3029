"""Reading DRN files, beside Storm's reader."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import markov_exact as mx
from benchmarks.harness import Row


def _storm(path: Path) -> Any:
    from benchmarks import storm

    return storm.read_model(path)


def _same_size(chain: mx.MarkovChain, model: Any) -> bool:
    return (chain.n_states, len(chain.transitions())) == (model.nr_states, model.nr_transitions)


def rows(seed: int) -> Iterator[Row]:
    """Yield a small and a large QVBS model, if QVBS_DIR names their folder."""
    folder = os.environ.get("QVBS_DIR")
    for name in ("brp-64-5", "crowds-5-10") if folder else ():
        path = Path(folder or "", f"{name}.drn.gz")
        ours, theirs = partial(mx.read_chain, path), partial(_storm, path)
        yield Row("Read an exact DRN file", name, "Storm", None, ours, theirs, _same_size)
