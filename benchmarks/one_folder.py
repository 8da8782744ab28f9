"""Every shared set of pictures as one folder: `python -m benchmarks.one_folder DATA [SET ...]`.

Each set is run as it is, with no exceptions where its contexts are known, and with a tenth of its labels wrong.
Contexts only score the test, but in the last column. The first run fills the cache of features, and later ones take
minutes.
Heads are solved, so a seed only draws the wrong labels, and the pictures of a smaller set.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks import picture_sets
from benchmarks.picture_sets import SETS, Folder
from lacim_core.analysis.survey import Outcome
from lacim_core.shortcuts.groups import counts
from lacim_core.shortcuts.origins import ContextOptions

COLUMNS = ("linear", "default", "one answer", "told")


def variants(rows: pd.DataFrame, seed: int) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "as it is", rows
    if (exceptions := picture_sets.exceptions(rows)).any():
        yield "no exceptions", rows[~exceptions]
    yield "wrong labels", picture_sets.with_wrong_labels(rows, seed)


def answer(folder: Folder, shortcut: str) -> str:
    """What a user who looked at the pictures would say: of the rule nearest the true context, or of the
    surroundings."""
    if shortcut != "on the subject":
        return f"{'confirm' if shortcut else 'dismiss'}=surroundings"
    rules = folder.survey.outcome(ContextOptions(anchor="learned"), everything=True).finding.proposals
    truth = torch.from_numpy(pd.factorize(folder.train["context"])[0])
    matches = {own.id: int(counts(own.rule.k, truth, own.rule.contexts).amax(0).sum()) for own in rules}
    return f"confirm={max(matches, key=matches.__getitem__)}" if matches else "confirm=surroundings"


def measured(folder: Folder, outcome: Outcome) -> dict[str, Any]:
    assert outcome.cured is not None
    worst, mean = folder.scores(outcome.cured.head)
    forecasts, verdict = folder.survey.forecasts(outcome), folder.survey.verdict(outcome)
    found: dict[str, Any] = {"worst": worst, "mean": mean, "strength": outcome.cured.strength}
    if forecasts and verdict:
        found |= {
            "interval": None if forecasts[1]["too_few"] else forecasts[1]["interval"],
            "use": verdict.use,
            "verdict": verdict.text,
        }
        found |= {"plain interval": None if forecasts[0]["too_few"] else forecasts[0]["interval"]}
    return found


def run(name: str, rows: pd.DataFrame) -> dict[str, Any]:
    folder = Folder.of(rows)
    blind = ContextOptions(anchor="learned")
    option, _, id = answer(folder, SETS[name].shortcut).partition("=")
    answered: dict[str, Any] = {option: id}
    options = dict(zip(COLUMNS, (None, blind, replace(blind, **answered)), strict=False))
    found = {column: measured(folder, folder.survey.outcome(own)) for column, own in options.items()}
    found["alone"] = folder.survey.outcome(blind).finding.alone_json()
    if rows["context"].nunique() > 1:
        told = Folder.of(rows, told=True)
        found["told"] = measured(told, told.survey.outcome(ContextOptions()))
    return found


def line(title: str, runs: list[dict[str, Any]]) -> str:
    def cell(column: str) -> str:
        if column not in runs[0]:
            return ""
        return ", ".join(f"{100 * fmean(own[column][key] for own in runs):.1f}" for key in ("worst", "mean"))

    alone = fmean(own["alone"].get("surroundings", np.nan) for own in runs)
    return (
        f"| {title} | {100 * alone:.0f} ({100 * runs[0]['alone']['chance']:.0f}) | {' | '.join(map(cell, COLUMNS))} |"
    )


def honesty(runs: list[dict[str, Any]]) -> Iterator[str]:
    """Of the runs whose test is balanced over known contexts, and whose labels are right."""
    for title, columns in (("Known contexts", ["told"]), ("Found rules", ["default", "one answer"])):
        pairs = [(own[column], own["linear"]) for own in runs for column in columns if "use" in own.get(column, {})]
        cases = [case for own, plain in pairs for case in ((own["interval"], own), (own["plain interval"], plain))]
        held = [ends[0] <= own["mean"] <= ends[1] for ends, own in cases if ends]
        apart = [(own, plain) for own, plain in pairs if abs(own["mean"] - plain["mean"]) >= 0.05]
        wrong = sum(own["use"] == int(own["mean"] < plain["mean"]) for own, plain in apart)
        yield (
            f"{title}: of {len(cases)} forecasts, {sum(held)} hold the test's score, "
            f"{len(held) - sum(held)} miss it and "
            f"{len(cases) - len(held)} cannot know. Of {len(apart)} pairs 5 points apart, the worse is "
            f"recommended in {wrong}."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, help="every run's figures, as JSON")
    arguments, everything = parser.parse_args(), dict[tuple[str, str], list[dict[str, Any]]]()
    print(f"| Set | Background alone (chance) | {' | '.join(COLUMNS)} |\n{'| --- ' * 6}|")
    for name in arguments.sets or SETS:
        for seed in range(arguments.seeds):
            for variant, rows in variants(SETS[name].rows(arguments.data, seed), seed):
                if not seed or variant == "wrong labels" or SETS[name].drawn:  # Nothing else depends on a seed.
                    everything.setdefault((name, variant), []).append(run(name, rows))
        for key in (key for key in everything if key[0] == name):
            print(line(", ".join(key), everything[key]), flush=True)
    judged = [own for (_, variant), runs in everything.items() if variant != "wrong labels" for own in runs]
    print(*honesty([own for own in judged if "told" in own]), sep="\n")
    if arguments.out:
        arguments.out.write_text(json.dumps({", ".join(key): runs for key, runs in everything.items()}))
