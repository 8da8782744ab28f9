"""The user's uploaded pictures, with both models' answers to each."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import streamlit as st

from lacim_core.analysis import predictions
from lacim_core.errors import InputError
from lacim_core.models.model import Model
from lacim_core.readers.folders import is_litter
from lacim_core.readers.images import MAX_BYTES, MAX_PIXELS, decode_picture
from lacim_core.system import progress, spreadsheets
from lacim_core.workspace import album
from ui.panels.data import deleting
from ui.shell import identity, locations, selection, state
from ui.shell.data import Side
from ui.widgets import controls, text


def keep(model: Model, files: Sequence[tuple[str, bytes]]) -> None:
    """Those that can be read join the gallery, and the first is selected."""
    usable, refused = [], []
    for name, content in files:
        try:
            model.prepare(decode_picture(content, name, 640))
            usable.append((name, content))
        except InputError as error:
            refused.append(str(error))
    try:
        if kept := album.keep(identity.owner(), model.recipe.dataset, usable, selection.album_of(model)):
            state.put(image=kept[0].key)
    except InputError as error:
        refused.append(str(error))
    st.session_state["refused pictures"] = refused


def uploader(model: Model, what: str) -> None:
    limits = f"{what}: up to {album.MAX_PICTURES}, each of at most {MAX_PIXELS // 10**6} megapixels"
    files = st.file_uploader(limits, accept_multiple_files=True, max_upload_size=MAX_BYTES // 10**6)
    taken = st.session_state.setdefault("pictures taken", set())
    if len(files) > album.MAX_PICTURES:
        raise InputError(
            f"that is {len(files):,} files and the limit is {album.MAX_PICTURES}: remove some, or use `lacim predict`"
        )
    if new := [file for file in files if file.file_id not in taken and not is_litter(file.name)]:
        keep(model, [(file.name, file.getvalue()) for file in new])
        taken |= {file.file_id for file in new}
    for message in st.session_state.get("refused pictures", [])[:10] if files else ():
        st.error(text.plain(message))


def table(sides: Sequence[Side]) -> None:
    model, shown, given = sides[0].model, [], {side.title: [] for side in sides}  # type: ignore[var-annotated]
    deleting.show("picture", lambda key: state.put(image=key))
    if not (held := selection.uploads(model)):
        return
    with locations.progress_shown():
        for kept in progress.counted("Answering", held.values(), len(held)):
            try:
                thumbnail, *both = _answered(tuple(side.model for side in sides), kept, selection.paint(model))
            except InputError as error:
                thumbnail, both = None, [{"file": kept.name, "error": str(error)}] * len(sides)
            for own, answer in zip(given.values(), both, strict=True):
                own.append(answer)
            said = {side.title: predictions.describe(answer) for side, answer in zip(sides, both, strict=True)}
            shown.append({"Picture": thumbnail, "File": kept.name} | said | {"Remarks": predictions.remarks(*both)})
    st.dataframe(
        shown,
        column_config={"Picture": st.column_config.ImageColumn(width=64)},
        row_height=44,
        height=min(38 + 44 * len(shown), 300),
        placeholder="",
    )
    rows = predictions.by_file(given)
    with st.container(horizontal=True):
        controls.download("CSV", lambda: spreadsheets.as_csv(rows), "answers.csv")
        controls.download("Excel", lambda: spreadsheets.as_xlsx(rows), "answers.xlsx")
        if chosen := held.get(state.get("image")):
            st.button(
                f"Remove {text.plain(chosen.name[:40])}",
                icon=":material/delete:",
                on_click=deleting.remove_files,
                args=([chosen.folder], chosen.name, "picture"),
                key=f"remove {chosen.key}",
            )
        with st.popover("Remove all", key=f"remove all {len(held)}"):
            every = [kept.folder for kept in held.values()], f"Your {len(held)} pictures", "picture"
            st.button(f"Move these {len(held)} to the bin", on_click=deleting.remove_files, args=every)


@lru_cache(1100)
def _answered(models: tuple[Model, ...], kept: album.Kept, paint: str | None) -> list[Any]:
    """Its thumbnail, and then each model's answer."""
    given = selection.prepared(models[0], kept, paint)
    return [selection.small(given.x), *(model.predict_prepared([given])[0] for model in models)]
