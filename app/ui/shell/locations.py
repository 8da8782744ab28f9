"""Where the user's data is: an upload, or a folder on this machine."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from lacim_core.errors import InputError, MissingData
from lacim_core.models.plan import Plan
from lacim_core.system import progress
from lacim_core.system.paths import uploads_folder
from lacim_core.teaching import classroom
from lacim_core.workspace import bin, uploads
from ui.shell import identity, pages, state
from ui.widgets import text


def chosen(dataset: str) -> uploads.Upload | None:
    """The one that the address names if it is the user's, or else their newest."""
    own = uploads.listed(identity.owner(), dataset)
    return next((upload for upload in own if upload.name == state.get("data")), own[0] if own else None)


def note_chosen() -> None:
    """On each run. By the time of `select`, a new upload may already be the newest."""
    upload = chosen(state.get("dataset"))
    st.session_state["data in use"] = upload.name if upload else ""


def holding(plan: Plan) -> uploads.Upload | None:
    """The user's upload of a plan's data, if they still have it."""
    return next((own for own in uploads.listed(identity.owner(), plan.recipe.dataset) if own.data == plan.data), None)


def data(dataset: str) -> Path | None:
    return upload.data if (upload := chosen(dataset)) else None


def show_chosen(dataset: str) -> None:
    """For a page that is about to use it."""
    upload = chosen(dataset)
    st.markdown(f"Data: **{text.plain(upload.title)}**" if upload else "You have given no data yet.")
    pages.link("data", "Choose other data" if upload else "Choose the data")


def title(data: Path) -> str:
    """What the user calls some data, even if it has been removed."""
    if uploads.owner_of(data) and uploads.is_upload(data.name):
        return deleted.title if (deleted := _binned(data)) else uploads.Upload(data).title
    held = (
        uploads.Upload(path)
        for path in uploads.matching(identity.owner(), "*")
        if path.is_file() and uploads.is_upload(path.name)
    )
    return next((own.own_title for own in held if own.data == data), "") or data.name


def title_of(plan: Plan) -> str:
    """What the user calls a plan's data, or "" if it is not their own."""
    return title(plan.data) if plan.source.own_data and plan.data else ""


def check_present(data: Path | None) -> None:
    if data and uploads.owner_of(data) and not data.exists():
        fate = "is in the bin: restore it on Data" if _binned(data) else "has been deleted"
        raise MissingData(f"this model's data, {title(data)}, {fate}")


def without_paths(message: str) -> str:
    """An upload's place on the server means nothing to its owner."""
    inside = re.escape(str(uploads_folder())) + r"[/\\]\w+[/\\]\d{8}-\d{6}-[\w-]+-[0-9a-f]{8}"
    return re.sub(inside, lambda match: title(Path(match[0])), message)


def _binned(data: Path) -> bin.Deleted | None:
    return next((own for own in bin.listed(identity.owner()) if own.kind == "data" and own.name == data.name), None)


@contextmanager
def progress_shown() -> Iterator[None]:
    """Show slow preparation as a bar. Cached functions must not draw, so they keep their own work outside it."""
    bar, pace = st.empty(), progress.Pace()

    def show(what: str, done: int, total: int) -> None:
        bar.progress(*text.tally(what, done, total, pace.left(what, done, total)))

    try:
        with progress.listening(show):
            yield
    finally:
        bar.empty()


def add(dataset: str, what: str, takes_uploads: bool = True) -> None:
    ways = ["Upload a folder", "Upload zip files"] if takes_uploads else []
    ways += [] if classroom.is_on() else ["On this machine"]
    if not ways:
        return
    way = (
        st.segmented_control("Source", ways, default=ways[0], required=True, label_visibility="collapsed")
        if len(ways) > 1
        else ways[0]
    )
    try:
        new = _pointed(dataset, what) if way == "On this machine" else _uploaded(dataset, what, way == ways[0])
    except InputError as error:
        st.error(text.plain(str(error)))
        return
    if new:
        select(new.name)
        st.session_state["uploads taken"] = st.session_state.get("uploads taken", 0) + 1  # which empties the uploader
        st.rerun()


def _pointed(dataset: str, what: str) -> uploads.Upload | None:
    with st.form("folder", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input(f"The full path of {what}", help="It is read where it lies, and never changed.")
        return uploads.point_to(identity.owner(), dataset, typed) if st.form_submit_button("Use it") else None


def _uploaded(dataset: str, what: str, folder: bool) -> uploads.Upload | None:
    key = f"upload {folder} {st.session_state.get('uploads taken', 0)}"
    label = f"{what[0].upper()}{what[1:]}, up to {uploads.limit() // 10**6:,} MB and {uploads.MAX_FILES:,} files in all"
    # A form sends its files once, and not again as each of thousands arrives.
    with st.form(f"form {key}", border=False):
        files = st.file_uploader(label, accept_multiple_files="directory" if folder else True, key=key)
        st.caption("Uploads stay on the machine that runs this app.")
        if not st.form_submit_button("Use these files", type="primary"):
            return None
    if not isinstance(files, list) or not files:
        raise InputError("choose some files first, and wait for them to arrive")
    with progress_shown():
        upload = uploads.store(identity.owner(), dataset, [(file.name, file) for file in files])
    if not getattr(pages.datasets()[dataset], "names_identify", False):
        _name_after_its_folder(upload, dataset, [file.name for file in files])
    return upload


def _name_after_its_folder(upload: uploads.Upload, dataset: str, files: list[str]) -> None:
    """Or after its zip file, if it came as one."""
    tops = {name.partition("/")[0].removesuffix(".zip")[:70] for name in files}
    if len(tops) == 1:
        top, taken = tops.pop(), {own.title for own in uploads.listed(identity.owner(), dataset)}
        names = (top, *(f"{top} ({number})" for number in range(2, len(taken) + 2)))
        upload.remember(title=next(name for name in names if name not in taken))


def select(name: str) -> None:
    """The models and the picture follow the data."""
    state.choose_data(st.session_state.get("data in use", ""), name)
