"""What a set of the user's pictures holds."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st
from PIL import Image

from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.library import Library
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.readers.manifests import COLUMNS
from ui.panels.data import audits, description, reading
from ui.shell import draft, state
from ui.widgets import forms, pictures, text

_HEADINGS = {name: name.capitalize() for name in ("file", "label", "environment", "context", "subject", "visit")}
_HEADINGS |= {"split": "Split", "code": "Code", "from": "Read from"}
_THUMBNAIL, _EXAMPLES, _MOST_NAMED = 64, 16, 6


def show(plan: Plan) -> None:
    try:
        found = audits.found(plan)
    except InputError as error:
        reading.trouble(plan, error)
        with suppress(InputError), text.fold("Name the folder levels yourself", plan.source.options.layout != "auto"):
            reading.folder_levels(plan, plan.source.options.layout)
            reading.text_options(plan, "columns", "encoding")
        return
    library = _library(plan)
    text.answer("found").markdown(_summary(found))
    audits.verdict(plan, found)
    _examples(found, library)
    audits.warnings(found)
    if empty := found["empty_cells"]:
        names = "; ".join(" in ".join(reversed(cell.values())) for cell in empty[:12])
        more = "…" if len(empty) > 12 else "."
        st.warning(
            text.plain(f"No model can be tested on these, since there are none: {names}{more} Add some if you can.")
        )
    with text.fold("Counts"):
        for by in ("environment", "context") if found["contexts"] else ("environment",):
            audits.counts(found, by)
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
    _how(plan, found)
    description.show(plan, found, found["files"], _HEADINGS, partial(_picture, library))


def _summary(found: Mapping[str, Any]) -> str:
    def named(role: str) -> str:
        names = [f"{name} ({count:,})" for name, count in found[role].items()]
        return text.plain(text.listed(names) if len(names) <= _MOST_NAMED else f"{', '.join(names[:_MOST_NAMED])}…")

    words = f"**{found['images']:,} pictures** in {len(found['classes'])} classes: {named('classes')}."
    if found["environments"]:
        words += f" They come from these sources, or **environments**: {named('environments')}."
    if found["contexts"]:
        words += f" Their **contexts**, which should not decide the class, are {named('contexts')}."
    return words


def _examples(found: Mapping[str, Any], library: Library) -> None:
    """Some of each class, from all over it."""
    classes = list(found["classes"])[:_EXAMPLES]
    images, captions = [], []
    for name in classes:
        rows = [at for at, row in enumerate(found["files"]) if row["label"] == name and not row["excluded"]]
        count = min(_EXAMPLES // len(classes), len(rows))
        images += [_picture(library, rows[len(rows) * turn // count], 128) for turn in range(count)]
        captions += [name] * count
    pictures.strip(images, captions, 102)


def _picture(library: Library, index: int, side: int = _THUMBNAIL) -> Image.Image:
    return Image.fromarray(library.pixels(index).transpose(1, 2, 0)).resize((side, side))


def _how(plan: Plan, found: Mapping[str, Any]) -> None:
    options = plan.source.options
    with text.fold("How the files are read"):
        st.caption(f"Read as {text.plain(found['layout'])}.")
        audits.tables(found)
        reading.folder_levels(plan, found["layout"] if options.layout == "auto" else options.layout)
        if found["tables"]:
            reading.columns(list(COLUMNS), found["columns"], found["tables"][0]["headings"], options.columns)
            reading.text_options(plan, "encoding")
        reading.start_again()
    first, rest = text.fold("Settings").columns([1, 2])
    with first:
        chosen = reading.held_out_choice(plan, list(found["environments"]))
    with rest:
        draft.apply(chosen | forms.form(draft.editable(("sampling", "image_size")), plan.recipe.options, 2))


def _library(plan: Plan) -> Library:
    """The one that the audit was made from."""
    assert isinstance(plan.source, Images)
    return state.kept("library", plan.recipe, partial(plan.source.library, plan.data))
