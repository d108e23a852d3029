"""Time every public method and command at three sizes, and print a Markdown table.

Where scripts/benchmark.py compares with peers, this compares a method with its neighbours and
with its own smaller sizes. The exit status is 1 if any case crashes or passes the cap.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import multiprocessing
import pkgutil
import random
import sys
import tempfile
import time
from multiprocessing.connection import Connection

import numpy as np
import surveys
from surveys.case import Case

import markov_exact as mx

_SUPPORT = {"case", "inputs"}
_REPEAT_BELOW_SECONDS = 0.5


def main() -> int:
    topics = sorted({module.name for module in pkgutil.iter_modules(surveys.__path__)} - _SUPPORT)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(topics)}; all by default")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**6), help="fresh by default"
    )
    parser.add_argument("--match", default="", help="only cases whose name holds this text")
    parser.add_argument("--cap", type=float, default=120, help="seconds for one size of one case")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(topics):
        parser.error(f"no topic {unknown.pop()!r}; choose from {', '.join(topics)}")

    print(f"Seed {options.seed}\n\n| Call | Small | Usual | Ten times |\n| --- | --- | --- | --- |")
    finished = [_run_topic(topic, options) for topic in options.topics or topics]
    return 0 if all(finished) else 1


def _cases(topic: str, match: str) -> list[Case]:
    found = importlib.import_module(f"surveys.{topic}").cases()
    return [case for case in found if match in case.name]


def _run_topic(topic: str, options: argparse.Namespace) -> bool:
    """Time the cases in a worker, and start another after a case that had to be stopped."""
    cases = _cases(topic, options.match)
    context = multiprocessing.get_context("spawn")
    worker, finished = None, True
    for index, case in enumerate(cases):
        cells = []
        for size in case.sizes:
            if worker is None:
                pipe, far_end = context.Pipe()
                worker = context.Process(target=_serve, args=(far_end, topic, options))
                worker.start()
                far_end.close()
            pipe.send((index, len(cells)))
            try:
                outcome = pipe.recv() if pipe.poll(options.cap) else f"OVER {options.cap:g} s"
            except EOFError:
                outcome = "CRASHED"
            if outcome.startswith(("OVER", "CRASHED")):
                worker.kill()
                worker, finished = None, False
            cells.append(f"{size}: {outcome}")
        print("|", " | ".join([case.name, *cells]), "|", flush=True)
    if worker:
        pipe.send(None)
        worker.join()
    return finished


def _serve(pipe: Connection, topic: str, options: argparse.Namespace) -> None:
    cases = _cases(topic, options.match)
    for index, place in iter(pipe.recv, None):
        seconds, refused = _time(cases[index], place, options)
        # A second call leaves out the imports and compilation of the first.
        if seconds < _REPEAT_BELOW_SECONDS or place == 0:
            seconds = min(seconds, _time(cases[index], place, options)[0])
        text = f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
        pipe.send(f"refused in {text}" if refused else text)


def _time(case: Case, place: int, options: argparse.Namespace) -> tuple[float, bool]:
    clock = time.process_time if options.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        subject = case.build(case.sizes[place], np.random.default_rng(options.seed))
        start = clock()
        try:
            case.call(subject)
        except mx.TooLargeError:
            return clock() - start, True
        return clock() - start, False


if __name__ == "__main__":
    sys.exit(main())
