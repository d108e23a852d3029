"""Time markov_exact beside the fastest peer at each job, and print a Markdown table.

The peers come with ``pip install ".[benchmark]"``. The exit status is 1 if any answers differ.
"""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import random
import statistics
import sys
from collections import defaultdict

import benchmarks
from benchmarks.harness import Measurement, Row, measure

_SUPPORT = {"harness", "storm"}
_COLUMNS = [
    "Job",
    "Size",
    "Peer",
    "Ours",
    "Theirs",
    "Ratio",
    "Target",
    "Peak MB, ours / theirs",
    "Answers",
]


def main() -> int:
    topics = sorted(
        {module.name for module in pkgutil.iter_modules(benchmarks.__path__)} - _SUPPORT
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(topics)}; all by default")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**6), help="fresh by default"
    )
    parser.add_argument("--long", action="store_true", help="add the rows that take minutes")
    parser.add_argument("--match", default="", help="only rows whose job or size holds this text")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(topics):
        parser.error(f"no topic {unknown.pop()!r}; choose from {', '.join(topics)}")

    print(f"Seed {options.seed}\n")
    _print_cells(*_COLUMNS)
    _print_cells(*["---"] * len(_COLUMNS))
    agreed = [_run_topic(topic, options) for topic in options.topics or topics]
    return 0 if all(agreed) else 1


def _run_topic(topic: str, options: argparse.Namespace) -> bool:
    agreed = True
    groups: dict[tuple[str, str, float | None], list[float]] = defaultdict(list)
    for row in importlib.import_module(f"benchmarks.{topic}").rows(options.seed):
        if (row.long and not options.long) or options.match not in f"{row.job} {row.size}":
            continue
        ours, theirs = measure(row.ours), row.theirs and measure(row.theirs)
        same = bool(row.agree(ours.answer, theirs.answer if theirs else None))
        _print_row(row, ours, theirs, same)
        agreed &= same
        if row.group and theirs:
            groups[row.group, row.peer, row.target].append(theirs.seconds / ours.seconds)
    for (group, peer, target), ratios in groups.items():
        ratio = statistics.geometric_mean(ratios)
        _print_cells(group, "geometric mean", peer, "", "", *_ratio_cells(ratio, target), "", "")
    return agreed


def _print_row(row: Row, ours: Measurement, theirs: Measurement | None, same: bool) -> None:
    sides = [side for side in (ours, theirs) if side]
    peaks = " / ".join("?" if x.peak_bytes is None else f"{x.peak_bytes / 1e6:,.0f}" for x in sides)
    against = ["", "", ""]
    if theirs:
        target = None if row.group else row.target
        against = [_time(theirs.seconds), *_ratio_cells(theirs.seconds / ours.seconds, target)]
    verdict = ("agree" if theirs else "checked") if same else "DIFFER"
    _print_cells(row.job, row.size, row.peer, _time(ours.seconds), *against, peaks, verdict)


def _ratio_cells(ratio: float, target: float | None) -> tuple[str, str]:
    aim = "" if target is None else f"{target:,g}x" + (" (missed)" if ratio < target else "")
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x", aim


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def _print_cells(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    sys.exit(main())
