"""The tables that `lacim sweep` wrote."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.teaching import classroom
from lacim_core.training.sweeps import results, tables
from ui.widgets import controls, text

_WORDS = {
    "search": f"**Search**: {text.ENCODER_AND_SEARCH}",
    "mcc": "**MCC** is the correlation with the true latent, pooled over all environments.",
    "index": "**Index** is what an environment's number alone scores by that measure.",
    "within": "**Within** is the same inside each environment, where its number is no help.",
}


def table(rows: Sequence[results.Row], metrics: Sequence[str] | None = None) -> None:
    heading, *body = tables.cells(rows, metrics)
    st.dataframe(pd.DataFrame(body, columns=heading), hide_index=True, height="content" if len(body) < 25 else 600)
    words = " ".join(heading).casefold()
    if said := [meaning for word, meaning in _WORDS.items() if word in words]:
        st.caption(" ".join(said))


def browser(plan: Plan) -> None:
    """It opens on the table whose data is most like the plan's."""
    found, dataset, shown = {}, plan.recipe.dataset, results.data_options(plan)
    for folder in results.folders():
        if classroom.is_on() and folder.parent != results.shipped_folder():
            continue  # The teacher's own sweeps are not the class's.
        try:
            found[str(folder)] = results.Results.open(folder)
        except InputError as error:
            st.warning(text.plain(str(error)))
    grids = {
        (folder, grid): rows
        for folder, sweep in found.items()
        for grid, rows in sweep.by_grid().items()
        if any(row.dataset == dataset for row in rows)
    }
    if not grids:
        st.info("`lacim sweep FILE.toml` trains a grid of runs, and its table appears here.")
        return
    keys = list(grids)
    titles = {
        str(index): ": ".join(filter(None, (found[folder].title, grid))) for index, (folder, grid) in enumerate(keys)
    }

    def unlikeness(index: int) -> tuple[int, int]:
        rows = [row for row in grids[keys[index]] if row.dataset == dataset]
        apart = min(len(dict(row.data.items() ^ shown.items())) if row.data is not None else 99 for row in rows)
        return apart, -sum(
            row.method == plan.recipe.method and row.varied.get("anchor", "none") == plan.anchor for row in rows
        )

    nearest = min(range(len(keys)), key=unlikeness)
    index = int(controls.choice("Table", "table", titles, str(nearest), widget=st.selectbox))
    if unlikeness(index)[0] or plan.source.own_data:
        st.caption("This table need not be of the data that the two models in the sidebar trained on.")
    table(grids[keys[index]])
    sweep = found[keys[index][0]]
    st.caption(
        "Mean ± standard deviation over seeds; accuracies are percentages. Selection is how each checkpoint was "
        "chosen: oracle looks at test data, and flatters. Your own tables from `lacim sweep` appear here too."
    )
    with st.container(horizontal=True):
        for label, suffix, write in (
            ("CSV", "csv", tables.as_csv),
            ("Markdown", "md", tables.as_markdown),
            ("LaTeX", "tex", tables.as_latex),
        ):
            controls.download(label, write(sweep), f"results.{suffix}")


def noisy_reference() -> None:
    text.section("The paper's Table 6")
    st.dataframe(
        [
            {"Environments": 2, "IRM": "67.15 ± 3.79", "LaCIM-ds": "68.16 ± 2.13", "LaCIM-REx": "67.57 ± 1.37"},
            {"Environments": 4, "IRM": "69.37 ± 1.14", "LaCIM-ds": "69.55 ± 1.60", "LaCIM-REx": "69.50 ± 0.57"},
        ]
    )
    st.caption("Quoted from Sun et al., who use larger networks and all of MNIST. The ceiling is 75%.")


def shipped(name: str) -> results.Results:
    return results.Results.open(results.shipped_folder() / name)


def has(name: str, dataset: str) -> bool:
    return any(row.dataset == dataset for row in shipped(name).rows)
