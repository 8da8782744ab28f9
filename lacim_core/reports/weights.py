"""Every file with its group and its weight, to train another network with, or to correct and give back as data."""

from pathlib import Path

from lacim_core.analysis.advice import Advice
from lacim_core.analysis.shortcut import context_names
from lacim_core.analysis.survey import Outcome, Survey
from lacim_core.data.samples import NOT_RECORDED
from lacim_core.data.source import OwnData
from lacim_core.errors import InputError
from lacim_core.shortcuts import tags
from lacim_core.system.spreadsheets import Row


def table(survey: Survey, outcome: Outcome, folder: Path | None = None) -> list[Row]:
    """A context that was given stays as it is. Rows that no model is fitted to weigh 0.

    Paths hold from the `folder` that the table is saved in. With none, they are the files' names in the data.
    """
    source, data, inventory = survey.plan.source, survey.plan.data, survey.pixels.inventory
    if not isinstance(source, OwnData) or data is None or inventory is None:
        raise InputError("--out: a table lists your own files, so give --data or end the name in .html")
    heading, *rows = source.as_manifest(source.inspect(data)[0])
    names = [file.name for file in inventory.of(survey.rows)]
    weights = dict(zip(names, Advice(survey, outcome).weights().tolist(), strict=True))
    guesses = _guesses(survey, outcome)
    tagged = tags.parsed(getattr(survey.plan.method_options, "tags", ""))
    by_code = {code: context for context, codes in tagged.items() for code in codes}
    given = {file.name: by_code[file.code] for file in inventory.files if file.code in by_code}
    places = dict(zip((file.name for file in inventory.files), inventory.paths, strict=False))
    found = []
    for row in rows:
        name, cells = row[0], dict(zip(heading, row, strict=True))
        if folder and name in places and (folder / name).resolve() != places[name].resolve():
            cells[heading[0]] = str(places[name].absolute())
        context = cells.get("context") if cells.get("context") not in ("", None, NOT_RECORDED) else given.get(name)
        cells["context"] = context or guesses.get(name, "")
        cells["context_from"] = "given" if context else "guessed" if cells["context"] else ""
        cells["weight"] = float(f"{weights.get(name, 0):.4g}")
        found.append(cells)
    return [list(found[0]), *(list(cells.values()) for cells in found)]


def _guesses(survey: Survey, outcome: Outcome) -> dict[str, str]:
    """By the rule of the forecast, or else by the first that was proposed."""
    proposal = outcome.groups.rule if outcome.groups else next(iter(outcome.finding.proposals), None)
    if proposal is None or survey.pixels.inventory is None:
        return {}
    parts = [(rows, survey.contexts_of(proposal, rows)) for rows in (survey.pixels.validation, survey.pixels.test)]
    names = context_names(proposal, survey.pixels.spec.classes)
    return {
        file.name: names[context]
        for rows, k in (*parts, (survey.rows, proposal.rule.k))
        for file, context in zip(survey.pixels.inventory.of(rows), k.tolist(), strict=True)
        if context >= 0
    }
