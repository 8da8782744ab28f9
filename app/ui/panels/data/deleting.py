"""Move something to the bin, undo that, and empty the bin."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

import streamlit as st

from lacim_core.errors import InputError
from lacim_core.workspace import bin
from ui.shell import identity
from ui.widgets import text

_LAST = "last deleted"


def remove(delete: Callable[[], bin.Deleted | None]) -> None:
    """For a callback. `show` then offers to undo it."""
    try:
        st.session_state[_LAST] = delete() or st.session_state.get(_LAST)
    except InputError as error:
        st.toast(text.sentence(str(error)))


def remove_files(things: Sequence[Path], title: str, kind: str) -> None:
    remove(lambda: bin.put(things, identity.owner(), title, kind))


def button(label: str, confirm: str, name: str, words: str, delete: Callable[[], bin.Deleted | None]) -> None:
    """Its keys hold `name`, so it closes with the thing, and a second click cannot reach the next one."""
    with st.popover(label, icon=":material/delete:", key=f"ask to delete {name}"):
        st.markdown(f"{words} It stays in the bin for {bin.KEPT_DAYS} days.", width=420)
        st.button(confirm, key=f"delete {name}", on_click=remove, args=(delete,), type="primary")


def show(kind: str, restored: Callable[[str], None] = lambda name: None) -> None:
    """An offer to undo the last deletion, and the bin. `restored` is told the name of what has come back."""
    held = [deleted for deleted in bin.listed(identity.owner()) if deleted.kind == kind]

    def restore(deleted: bin.Deleted) -> None:
        try:
            if name := deleted.name:
                deleted.restore()
                restored(name)
        except InputError as error:
            st.toast(text.sentence(str(error)))

    def empty() -> None:
        for deleted in held:
            deleted.destroy()

    if not held:
        return
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        if (last := st.session_state.get(_LAST)) in held:
            st.markdown(f"**{text.plain(last.title)}** was moved to the bin.", width="content")
            st.button("Undo", icon=":material/undo:", on_click=restore, args=(last,), key=f"undo {last.folder.name}")
        with st.popover(f"Bin ({len(held)})", icon=":material/delete_outline:", key=f"bin {kind} {len(held)}"):
            for deleted in held:
                with st.container(horizontal=True, vertical_alignment="center", width=520):
                    st.markdown(
                        f"{text.plain(deleted.title)}, deleted {datetime.fromtimestamp(deleted.when):%d %b %H:%M}"
                    )
                    st.button("Restore", on_click=restore, args=(deleted,), key=f"restore {deleted.folder.name}")
            st.caption(f"Each goes for good after {bin.KEPT_DAYS} days.")
            st.button("Empty the bin", on_click=empty, key=f"empty {held[0].folder.name} {len(held)}")
