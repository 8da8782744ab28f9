"""Start a cross-validation, and show those that have finished."""

import zlib
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import streamlit as st

from lacim_core.analysis import saliency
from lacim_core.analysis.report import crossval_rows
from lacim_core.config.recipe import Recipe
from lacim_core.data.source import OwnData
from lacim_core.errors import InputError
from lacim_core.training import crossval
from ui.panels.brains import worklist
from ui.panels.compare import verdict
from ui.panels.data import reading
from ui.shell import data, locations, pages
from ui.widgets import controls, text

_WAYS = {"once": "One test set", "environment": "Each environment in turn", "subject": "Each fifth of the {} in turn"}
_FOLDS = 5


def way(source: OwnData) -> str:
    help = "Cross-validation trains each method once for each part that is held out. Compare shows the table."
    return controls.choice(
        "Hold out", "hold", {name: title.format(reading.units(source)) for name, title in _WAYS.items()}, help=help
    )


def expanded(recipes: list[Recipe], by: str) -> list[Recipe]:
    """Turn by turn, so that the methods can be compared before all have finished."""
    if by == "once":
        return recipes
    unset = dict.fromkeys(crossval.BY.values(), "")
    own = [replace(recipe, options={**recipe.options, **unset}) for recipe in recipes]
    return [turn for turns in zip(*(crossval.turns(r, by, _FOLDS) for r in own), strict=True) for turn in turns]


def show(dataset: str) -> None:
    results = {entry.name: entry.result for entry in data.entries()[0]}
    found = crossval.tables(
        (choice.plan, results[name]) for name, choice in data.choices(dataset)[0].items() if name in results
    )
    if not found:
        st.info("Nothing has been cross-validated yet. On Train, hold out each environment or each fold in turn.")
        pages.link("train", "Train")
        return
    # The address holds a digest, since a title names the user's folder and a place in the list moves.
    keys = [f"{zlib.crc32(repr((t.data.data, t.by, t.data.recipe.seed, t.settings)).encode()):08x}" for t in found]
    titles = dict(zip(keys, crossval.titles(found, locations.title), strict=True))
    table = found[keys.index(controls.choice("Cross-validation", "turns", titles, widget=st.selectbox))]
    if table.by == "environment" and isinstance(source := table.data.source, OwnData):
        with suppress(InputError), locations.progress_shown():  # Its files may be gone.
            table = replace(table, planned=source.environments(table.data.data))
    summary = table.to_json()
    if decided := table.verdict():
        verdict.told(decided)
    heading, *body = crossval_rows(summary)
    st.dataframe(pd.DataFrame(body, columns=heading), hide_index=True, height="content")
    st.caption(
        "Balanced accuracy on what was held out, with 95% intervals. A method has a mean once all its turns are done. "
        "The intervals cover the luck of the test inputs, and not that of the seed."
    )
    if table.data.source.can("anatomy"):
        used = [result for own in table.results.values() for result in own.values()]
        models = [data.model(name) for name, result in results.items() if any(result is own for own in used)]
        label = "Every subject's answer and map, from a model that never saw them"
        worklist.all_maps(models, label, saliency.usual_method(*models))
    text.section("By class", "The share of each class that is recognised in the part that was held out.")
    rows = [
        {"Held out": fold["held_out"], "Method": method["title"], "AUROC": fold.get("auroc")}
        | {f"Is {row['label']}": f"{row['accuracy']:.0%} of {row['count']:,}" for row in fold["classes"]}
        | {"Shortcut": fold.get("shortcut", "")}
        for method in summary["methods"].values()
        for fold in method["folds"]
    ]
    st.dataframe(
        pd.DataFrame(rows).sort_values("Held out", kind="stable"),
        hide_index=True,
        placeholder="",
        column_config={"AUROC": st.column_config.NumberColumn(format="%.3f")},
    )
