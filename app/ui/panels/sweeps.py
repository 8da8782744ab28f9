"""The tables that `lacim sweep` wrote."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from lacim_core.errors import InputError
from lacim_core.serving import classroom
from lacim_core.training.sweeps import results, tables
from ui.widgets import controls, text


def table(rows: Sequence[results.Row], metrics: Sequence[str] | None = None) -> None:
    heading, *body = tables.cells(rows, metrics)
    st.dataframe(pd.DataFrame(body, columns=heading), hide_index=True, height="content" if len(body) < 25 else 600)


def browser(dataset: str) -> None:
    found = {}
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
    index = int(controls.choice("Table", "table", titles, widget=st.selectbox))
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
            st.download_button(label, write(sweep), f"results.{suffix}", icon=":material/download:", on_click="ignore")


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
