"""What a set of the user's pictures holds."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import streamlit as st
from PIL import Image

from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.inspection import inspect
from lacim_core.domains.photos.library import Library
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.readers.manifests import COLUMNS
from ui.panels.data import audits, description, reading
from ui.shell import draft
from ui.widgets import forms, text

_HEADINGS = {name: name.capitalize() for name in ("file", "label", "environment", "context", "subject", "visit")}
_HEADINGS |= {"split": "Split", "code": "Code", "from": "Read from"}
_THUMBNAIL = 64


def show(plan: Plan) -> None:
    try:
        found = audits.found(plan, inspect)
    except InputError as error:
        reading.trouble(plan, error)
        with suppress(InputError), st.expander("Name the folder levels yourself", plan.source.options.layout != "auto"):
            reading.folder_levels(plan, plan.source.options.layout)
            reading.text_options(plan, "columns", "encoding")
        return
    _how(plan, found)
    text.section("What was found", f"Read as {text.plain(found['layout'])}.")
    audits.tables(found)
    totals = {"Pictures": found["images"]} | {
        name.capitalize(): len(found[name]) for name in ("classes", "environments", "contexts")
    }
    for column, (name, count) in zip(st.columns(len(totals)), totals.items(), strict=True):
        column.metric(name, f"{count:,}" if count else "Not recorded")
    audits.verdict(plan, found)
    for by in ("environment", "context") if found["contexts"] else ("environment",):
        audits.counts(found, by)
    if empty := found["empty_cells"]:
        names = "; ".join(" with ".join(reversed(cell.values())) for cell in empty[:12])
        st.warning(
            text.plain(f"Empty cells, where no accuracy can be measured: {names}{'…' if len(empty) > 12 else ''}")
        )
    audits.skipped(found)
    if copies := found["duplicates"]:
        across, count = found["duplicates_across_splits"], found["duplicate_count"]
        with st.expander(
            f"Duplicates: {count:,}, of which {across:,} across splits",
            across > 0,
            icon=":material/content_copy:",
        ):
            st.caption(
                "A picture and its copies, exact or near, stay in one split. A copy of a held-out picture is left out."
                + (f" The first {len(copies)} are listed." if count > len(copies) else "")
            )
            st.dataframe(
                [
                    {
                        "Files": ", ".join(row["files"]),
                        "Splits": ", ".join(row["splits"]),
                        "Exact": row["exact"],
                        "Labels differ": row["labels_differ"],
                    }
                    for row in copies
                ]
            )
    library = _library(plan)

    def picture(index: int) -> Image.Image:
        return Image.fromarray(library.pixels(index).transpose(1, 2, 0)).resize((_THUMBNAIL, _THUMBNAIL))

    description.show(plan, found, found["files"], _HEADINGS, picture)


def _how(plan: Plan, found: Mapping[str, Any]) -> None:
    options = plan.source.options
    with st.expander("How the files are read", icon=":material/account_tree:"):
        reading.folder_levels(plan, found["layout"] if options.layout == "auto" else options.layout)
        if found["tables"]:
            reading.columns(list(COLUMNS), found["columns"], found["tables"][0]["headings"], options.columns)
            reading.text_options(plan, "encoding")
        reading.start_again()
    first, rest = st.columns([1, 2])
    with first:
        chosen = reading.held_out_choice(plan, list(found["environments"]))
    with rest:
        draft.apply(chosen | forms.form(draft.editable(("sampling", "image_size")), plan.recipe.options, "data", 2))


def _library(plan: Plan) -> Library:
    """The one that the audit was made from."""
    assert isinstance(plan.source, Images)
    if st.session_state.get("library", [None])[0] != plan.recipe:
        st.session_state["library"] = plan.recipe, plan.source.library(plan.data, whole=True)
    return st.session_state["library"][1]
