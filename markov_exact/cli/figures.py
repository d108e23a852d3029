"""`markov-exact figures`: the paper's figures, with the numbers behind them."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from markov_exact.cli import options
from markov_exact.cli.output import plain, print_json, print_table
from markov_exact.cli.signatures import Argument, Option
from markov_exact.progress import reporting


def figures(
    names: Annotated[
        tuple[str, ...], Argument(help="The figures to make; by default all but the long.")
    ] = (),
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("figures"),
    long: Annotated[
        bool, Option("--long", help="Also make the figures that may take minutes.")
    ] = False,
    redraw: Annotated[
        bool, Option("--redraw", help="Draw from the CSV files in the folder; compute nothing.")
    ] = False,
    list_figures: Annotated[bool, Option("--list", help="List the figures.")] = False,
    json: options.Json = False,
) -> None:
    """Make the paper's figures as PDF and PNG, their numbers as CSV, and a page of captions."""
    from markov_exact.paper import figures as paper

    wanted = paper.chosen(names, long or list_figures)
    records = [{"name": x.name, "title": x.title, "long": x.long} for x in wanted]
    if list_figures and json:
        print_json({"figures": records})
        return
    if list_figures:
        rows = [(x.name, x.title + " (long)" * x.long) for x in wanted]
        print_table(["Figure", "Shows"], rows)
        return
    with reporting(None, len(wanted), "Figures") as report:
        for done, (figure, record) in enumerate(zip(wanted, records, strict=True)):
            report(done)
            record["files"] = list(map(str, paper.write(figure, out, redraw=redraw)))
    gallery = paper.write_gallery(out)
    if json:
        print_json({"figures": records, "gallery": gallery and str(gallery)})
        return
    print(f"Wrote {', '.join(x.name for x in wanted)} to {plain(out)}.")
    if gallery is None:
        print(f"The {paper.GALLERY} there is not a gallery, so no captions were written.")
    if not names and not long:
        left = ", ".join(x.name for x in paper.FIGURES.values() if x.long)
        print(f"Add --long for {left}.")
