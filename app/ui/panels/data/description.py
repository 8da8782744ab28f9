"""Every file with its values: to look through, to exclude from, and to download, edit and give back."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from PIL import Image

from lacim_core.data.reading import listed_codes
from lacim_core.data.source import OwnData
from lacim_core.models.plan import Plan
from lacim_core.readers import tables
from lacim_core.system import spreadsheets
from ui.shell import draft, locations
from ui.widgets import controls, pictures, text

_ON_A_PAGE = 50


def show(
    plan: Plan,
    found: Mapping[str, Any],
    rows: Sequence[Mapping[str, Any]],
    headings: Mapping[str, str],
    picture: Callable[[int], Image.Image],
) -> None:
    """`headings` are the titles of those keys of `rows` that are shown."""
    with text.fold(f"Every {plan.source.input_word}: find, exclude or correct"):
        _table(plan, found, rows, headings, picture)
        _exchange(plan, found)


def _table(
    plan: Plan,
    found: Mapping[str, Any],
    rows: Sequence[Mapping[str, Any]],
    headings: Mapping[str, str],
    picture: Callable[[int], Image.Image],
) -> None:
    origins = "; ".join(f"**{role}**: {text.plain(origin)}" for role, origin in found["origins"].items())
    st.caption(f"Where the values come from. {origins}.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        wanted = st.text_input("Find", placeholder="a name, a code, a label or a split").casefold().split()
        matching = range(len(rows))
        if wanted:
            texts = (" ".join(str(row[key]) for key in headings).casefold() for row in rows)
            matching = [at for at, own in enumerate(texts) if all(word in own for word in wanted)]  # type: ignore[assignment]
        pages = (len(matching) - 1) // _ON_A_PAGE + 1
        page = st.number_input(f"Page, of {pages:,}", 1, pages, width=150) if pages > 1 else 1
    shown = matching[(page - 1) * _ON_A_PAGE :][:_ON_A_PAGE]
    used = {key: title for key, title in headings.items() if any(rows[at][key] not in ("", None) for at in shown)}
    st.dataframe(
        [
            {"Picture": pictures.data_url(picture(at))} | {title: rows[at][key] for key, title in used.items()}
            for at in shown
        ],
        column_config={"Picture": st.column_config.ImageColumn(pinned=True)},
        row_height=48,
        height=min(38 + 48 * len(shown), 430),
        placeholder="",
    )
    _exclusions(plan, rows, shown)


def _exclusions(plan: Plan, rows: Sequence[Mapping[str, Any]], shown: Sequence[int]) -> None:
    excluded, names = sorted(listed_codes(plan.source.options.exclude)), {row["code"]: row["file"] for row in rows}
    key = f"excluded {excluded}"
    st.multiselect(
        "Excluded files",
        list(dict.fromkeys([*excluded, *(rows[at]["code"] for at in shown)])),
        excluded,
        lambda code: f"{names.get(code, 'a file that is gone')} ({code})",
        key=key,
        on_change=lambda: draft.change({"exclude": ",".join(sorted(st.session_state[key]))}),
        placeholder="Choose from the rows above",
        help="A file is known by its content, so it stays excluded if it is renamed, and so do its exact copies.",
    )


def _exchange(plan: Plan, found: Mapping[str, Any]) -> None:
    source = plan.source
    assert isinstance(source, OwnData)
    with st.container(horizontal=True, vertical_alignment="center"):
        manifest = partial(source.as_manifest, found)
        controls.download("This table, as CSV", lambda: spreadsheets.as_csv(manifest()), "description.csv")
        controls.download("This table, as Excel", lambda: spreadsheets.as_xlsx(manifest()), "description.xlsx")
        current = source.options.manifest
        with st.popover("Give it back, edited", icon=":material/upload:", key=f"give back {current}"):
            st.markdown("Change any value. Set a split to `left out`, or delete the row, to drop a file.")
            file = st.file_uploader(
                "The edited table",
                ["csv", "tsv", "xlsx"],
                max_upload_size=tables.MAX_BYTES // 10**6,
                key=f"edited {current}",
            )
        if current:
            st.button("Stop using the edited table", on_click=draft.forget, args=(["manifest"],))
    if file and (upload := locations.chosen(plan.recipe.dataset)):
        # By its content, since a run that was trained on an earlier edit still needs that one.
        name = f"edited-{hashlib.sha256(file.getvalue()).hexdigest()[:8]}{Path(file.name).suffix.lower()}"
        draft.apply({"manifest": str(upload.keep(name, file.getvalue())), "layout": "auto", "columns": ""})
