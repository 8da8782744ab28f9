"""Text on a page."""

import re
from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from lacim_core.readers.text import readable
from lacim_core.system import progress

ENCODER_AND_SEARCH = (
    "The encoder is the network that turns an input into S and Z in one pass. The search is the paper's slower way: it "
    "tunes S and Z until the decoder redraws the input."
)


def plain(text: str) -> str:
    """Keep a file name or a message as text where Streamlit would read Markdown, links, colours or maths."""
    # The word joiner after each mark stops the passes that run after unescaping: bare links and :shortcodes:.
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(readable(text).split()))
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", escaped)


def sentence(message: str) -> str:
    """One of the core's messages, which begin in lower case, as a sentence of plain text."""
    return plain(f"{message[:1].upper()}{message[1:].rstrip('.')}.")


def title(words: str) -> DeltaGenerator:
    """Gives the place under it for the page's answer, which can be filled in once that is known."""
    st.title(words, anchor=False)
    return answer(words)


def answer(key: str) -> DeltaGenerator:
    return st.container(key=f"answer {key}", gap="xsmall")


def heading(words: str, lead: str) -> None:
    title(words).markdown(lead)


def fold(label: str, expanded: bool = False, of: str = "") -> DeltaGenerator:
    """For settings and statistics. It stays open when the page above it changes, and when the reason to open it has
    passed. `of` tells apart folds that share a label."""
    name = f"fold {st.session_state.get('page')} {label} {of}"
    opened = st.session_state.setdefault("opened folds", set())
    if expanded:
        opened.add(name)
    return st.expander(label, name in opened, key=f"{name} {name in opened}")


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def section(title: str, how_to_read: str = "") -> None:
    st.subheader(title, anchor=False)
    if how_to_read:
        st.caption(how_to_read)


def tally(what: str, done: int, total: int, left: float | None = None) -> tuple[float, str]:
    """The value and the words of a progress bar."""
    return min(done / max(total, 1), 1.0), progress.describe(what, done, total, left)
