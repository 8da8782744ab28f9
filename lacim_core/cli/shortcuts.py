"""The command that lists a dataset's shortcuts before any training."""

import sys
import textwrap
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from lacim_core.analysis.survey import Survey
from lacim_core.cli.files import target, write
from lacim_core.cli.output import Output
from lacim_core.cli.parser import settings
from lacim_core.config.recipe import Recipe
from lacim_core.data.samples import Samples
from lacim_core.data.source import OwnData
from lacim_core.errors import InputError
from lacim_core.methods.confounding.anchor import AnchorOptions
from lacim_core.methods.confounding.rules import Proposal
from lacim_core.models.plan import Plan
from lacim_core.networks import words
from lacim_core.reports import shortcuts as report
from lacim_core.system.devices import choose_device
from lacim_core.system.spreadsheets import Row, as_csv


def shortcuts(arguments: Namespace) -> Output:
    out = arguments.out and target(arguments.out, (".html", ".csv"), *filter(None, [arguments.data]))
    options = settings(arguments.set)
    plan = Plan.of(Recipe(arguments.dataset, options=options, data=arguments.data))
    if not plan.source.own_data and plan.anchor == "auto":  # It would only be shown the context that it was drawn with.
        plan = Plan.of(Recipe(arguments.dataset, options=options | {"anchor": "learned"}, data=arguments.data))
    with redirect_stdout(sys.stderr):
        plan.fetch()
    if arguments.words:
        words.fetch()
    survey = Survey.of(plan, plan.dataset(), choose_device(arguments.device))
    assert isinstance(plan.method_options, AnchorOptions)
    proposals = survey.proposals(plan.method_options)
    unnamed = [own.id for own in proposals if survey.can_be_named(own)]
    named = {own.id: survey.words(own) for own in proposals if own.id in unnamed and words.is_at_hand()}
    values = [report.rule_values(survey, own, named.get(own.id)) for own in proposals]
    if out and out.suffix.lower() == ".csv":
        write(out, as_csv(_manifest(survey, proposals, values, out.parent)))
    elif out:
        write(out, report.page(plan.data.name if plan.data else plan.source.title, values).encode())
    rules = [
        {key: value for key, value in about.items() if key not in ("rows", "columns")}
        | {"sides": _sides(survey, own, survey.pixels.validation)}
        for own, about in zip(proposals, values, strict=True)
    ]
    notes = [f"--words names the sides, after a download of {words.DOWNLOAD_MB} MB"] if unnamed and not named else []
    text = "\n\n".join(map(_paragraph, values)) or "No rule was found that goes with the label."
    return Output({"rules": rules}, text, notes)


def _paragraph(rule: dict[str, Any]) -> str:
    cost, lines = rule["cost"], [rule["sentence"], rule["standing"]]
    if cost:
        lines.append(
            f"A plain linear model gets {cost['exceptions']['accuracy']:.0%} of the {cost['exceptions']['count']:,} "
            f"exceptions right, and {cost['others']['accuracy']:.0%} of the others."
        )
    body = textwrap.fill(" ".join(lines), 100, initial_indent="  ", subsequent_indent="  ")
    return f"{rule['id']}: {'discounted' if rule['discounted'] else 'left alone'}\n{body}"


def _sides(survey: Survey, proposal: Proposal, *held_out: Samples) -> dict[str, int]:
    """By each file's name. Built-in data has no files, and gives its training rows' numbers."""
    if (inventory := survey.pixels.inventory) is None:
        return {str(row): side for row, side in enumerate(proposal.rule.k.tolist())}
    parts = [(survey.pixels.train, proposal.rule.k), *((rows, survey.sides_of(proposal, rows)) for rows in held_out)]
    return {file.name: side for rows, k in parts for file, side in zip(inventory.of(rows), k.tolist(), strict=True)}


def _manifest(survey: Survey, proposals: list[Proposal], values: list[dict[str, Any]], folder: Path) -> list[Row]:
    """With the sides of the first rule as each file's context, and with paths that hold from the `folder`."""
    source, data = survey.plan.source, survey.plan.data
    if not isinstance(source, OwnData) or data is None:
        raise InputError("--out: a manifest lists your own files, so give --data or end the name in .html")
    heading, *rows = source.as_manifest(source.inspect(data)[0])
    sides = _sides(survey, proposals[0], survey.pixels.validation, survey.pixels.test) if proposals else {}
    table = [dict(zip(heading, row, strict=True)) for row in rows]
    inventory = survey.pixels.inventory
    places = dict(zip((file.name for file in inventory.files), inventory.paths, strict=False)) if inventory else {}
    for row, cells in zip(rows, table, strict=True):
        if row[0] in places and (folder / row[0]).resolve() != places[row[0]].resolve():
            cells[heading[0]] = str(places[row[0]].absolute())
        cells["context"] = values[0]["names"][sides[row[0]]] if row[0] in sides else ""
    return [list(table[0]), *(list(cells.values()) for cells in table)]
