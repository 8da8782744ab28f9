"""The atlas that names regions: shipped, fetched, or the user's own."""

import tempfile
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import streamlit as st

from lacim_core.domains.brains.maps import regions
from lacim_core.errors import InputError
from lacim_core.teaching import classroom
from lacim_core.workspace import uploads
from ui.panels.data import deleting
from ui.shell import identity
from ui.widgets import text


def current() -> regions.Atlas:
    return _opened(path, path.stat().st_mtime_ns) if (path := _path()).exists() else regions.shipped()


def chooser() -> None:
    atlas, version = current(), _path().exists() and _path().stat().st_mtime_ns
    with st.expander(f"Atlas: {text.plain(atlas.title)}", icon=":material/map:"):
        st.caption("The usual one is adapted from the Allen Human Reference Atlas (Ding et al. 2020, CC BY 4.0).")
        with st.container(horizontal=True):
            fetch = st.button("Fetch Harvard-Oxford (25 MB)", icon=":material/download:", disabled=classroom.is_on())
            removed = [_path()], atlas.title, "atlas"
            st.button("Go back to the usual one", on_click=deleting.remove_files, args=removed, disabled=not version)
        deleting.show("atlas")
        with st.form(f"atlas {version}", border=False):
            left, right = st.columns(2)
            volume = left.file_uploader("Or your own: a volume of region numbers in MNI space", max_upload_size=200)
            names = right.file_uploader("Its table of index and name, if any", max_upload_size=5)
            given = st.form_submit_button("Use this atlas") and volume
        if fetch or given:
            try:
                with st.spinner("Reading the atlas…"):
                    files = [(Path(file.name).name, file.getvalue()) for file in (volume, names) if file]
                    (regions.harvard_oxford() if fetch else _read(files)).save(_path())
            except InputError as error:
                st.error(text.plain(str(error)))
            else:
                st.rerun()


def _path() -> Path:
    return uploads.own_file(identity.owner(), ".atlas.safetensors")


@lru_cache(16)
def _opened(path: Path, modified: int) -> regions.Atlas:
    return regions.Atlas.open(path)


def _read(files: list[tuple[str, bytes]]) -> regions.Atlas:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, kind) for kind in ("the atlas", "its table")[: len(files)]]
        for path, (_, content) in zip(paths, files, strict=True):
            path.write_bytes(content)
        try:
            return replace(regions.read_atlas(*paths), title=files[0][0])
        except InputError as error:
            message = str(error)
            for path, (name, _) in zip(paths, files, strict=True):
                message = message.replace(str(path), name)
            raise InputError(message) from None
