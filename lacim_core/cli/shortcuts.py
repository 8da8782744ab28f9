"""The commands that look at a dataset before any training: `shortcuts` and `advise`."""

import textwrap
from argparse import Namespace
from pathlib import Path
from typing import Any

from lacim_core.analysis import sentences, shortcut, vocabulary
from lacim_core.analysis.advice import Advice
from lacim_core.analysis.survey import Outcome, Survey
from lacim_core.cli.inspection import dataset_at
from lacim_core.cli.output import Output, table
from lacim_core.cli.parser import settings
from lacim_core.cli.writing import target, write
from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.networks import words
from lacim_core.readers.folders import picture_files
from lacim_core.reports import shortcuts as report
from lacim_core.reports import weights
from lacim_core.shortcuts.rules import Proposal
from lacim_core.system.devices import choose_device
from lacim_core.system.spreadsheets import as_csv
from lacim_core.system.wording import listed


def shortcuts(arguments: Namespace) -> Output:
    out = arguments.out and target(arguments.out, (".html", ".csv"), *filter(None, [arguments.data]))
    if arguments.words:
        words.fetch()
    try:
        survey, outcome = _surveyed(arguments.dataset or "images", arguments, everything=True)
    except InputError:  # Pictures are tried first, since a folder of DICOM files may be either.
        if arguments.dataset or not arguments.data or dataset_at(Path(arguments.data).expanduser()) != "mri":
            raise
        survey, outcome = _surveyed("mri", arguments, everything=True)
    if out and out.suffix.lower() == ".csv":
        write(out, as_csv(weights.table(survey, outcome, out.parent)))
    elif out:
        name = survey.plan.data.name if survey.plan.data else survey.plan.source.title
        write(out, report.page(name, survey, outcome).encode())
    rules = [_rule(survey, outcome, own, arguments.words) for own in outcome.finding.proposals]
    found, forecasts, verdict = outcome.finding.to_json(), survey.forecasts(outcome), survey.verdict(outcome)
    value = {"alone": found["alone"], "rules": rules, "finding": sentences.of_finding(found)}
    value["forecast"] = dict(zip(("plain", "lacim"), forecasts, strict=True)) if forecasts else None
    value["verdict"] = verdict.to_json() if verdict else None
    paragraphs = [_wrapped(f"{value['finding']} {verdict.text if verdict else ''}")]
    paragraphs += [table([["", "Plain model", "LaCIM"], *report.forecast_rows(forecasts)])] if forecasts else []
    paragraphs += map(_paragraph, rules)
    notes = ["should a rule matter where the model is used? Answer no by --set confirm=ID, and yes by dismiss=ID"]
    unanswered = any(not own.decision for own in outcome.finding.proposals)
    return Output(value, "\n\n".join(paragraphs), [*outcome.notes, *(notes if unanswered else ())])


def advise(arguments: Namespace) -> Output:
    paths = picture_files(Path(arguments.pool)) if arguments.pool and Path(arguments.pool).is_dir() else []
    if arguments.pool and not paths:
        raise InputError(f"--pool {arguments.pool} is not a folder with pictures in it")
    advice = Advice(*_surveyed("images", arguments))
    collect, check = advice.collect(), advice.check()
    pool, skipped = advice.pool(paths)
    requests = [*(own["sentence"] for own in collect), advice.gain()]
    paragraphs = [
        "\n".join(map(_wrapped, requests)) if collect else "No group of a known shortcut is short of pictures.",
        listed(
            "Labels to check", (f"{own['file']}: {own['label']}, but looks like {own['suggested']}" for own in check)
        ),
        listed("To label, the most useful first", (f"{own['file']}: perhaps {own['suggested']}" for own in pool)),
    ]
    value = {"collect": collect, "gain": advice.gain(), "check": check, "pool": pool, "skipped": skipped}
    notes = list(advice.outcome.notes)
    if skipped:
        first = next(iter(skipped.values()))
        notes.append(f"pictures of the pool that cannot be read: {len(skipped):,}, such as {first}")
    return Output(value, "\n\n".join(filter(None, paragraphs)), notes)


def _surveyed(dataset: str, arguments: Namespace, everything: bool = False) -> tuple[Survey, Outcome]:
    options = settings(arguments.set)
    plan = Plan.of(Recipe(dataset, options=options, data=arguments.data))
    if not plan.source.own_data and plan.anchor == "auto":  # It would only be shown the context that it was drawn with.
        plan = Plan.of(Recipe(dataset, options=options | {"anchor": "learned"}, data=arguments.data))
    plan.fetch()
    survey = Survey.of(plan, plan.dataset(), choose_device(arguments.device))
    if not survey.pixels.spec.classes:
        raise InputError("shortcuts are proposed for labels that are classes, and this data has measurements")
    return survey, survey.outcome(plan.method_options, everything)


def _rule(survey: Survey, outcome: Outcome, proposal: Proposal, named: bool) -> dict[str, Any]:
    """With each file's context. Built-in data has no files, and gives its training rows' numbers."""
    about, inventory = shortcut.card(survey, outcome, proposal), survey.pixels.inventory
    about["discounted"] = about.pop("used")
    about["cost"] = shortcut.cost(survey, proposal)
    if named and survey.pixels.spec.is_image and not proposal.names:
        about["words"] = vocabulary.guessed(survey, proposal.rule)
    if inventory is None:
        return about | {"sides": {str(row): context for row, context in enumerate(proposal.rule.k.tolist())}}
    validation = survey.pixels.validation
    parts = [(validation, survey.contexts_of(proposal, validation)), (survey.rows, proposal.rule.k)]
    contexts = {
        file.name: context for rows, k in parts for file, context in zip(inventory.of(rows), k.tolist(), strict=True)
    }
    return about | {"sides": contexts}


def _paragraph(rule: dict[str, Any]) -> str:
    guesses = " against ".join(", ".join(own) for own in rule.get("words", ()) if own)
    body = " ".join([rule["sentence"], rule["standing"], f"Its contexts may be: {guesses}." if guesses else ""])
    return f"{rule['id']}\n{_wrapped(body, '  ')}"


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent)
