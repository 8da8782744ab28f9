"""The choices that carry across pages. They live in the URL too, so a refresh or a shared link restores them."""

from typing import Any

import streamlit as st

DEFAULTS = {"dataset": "digits", "a": "", "b": "", "image": "0", "priors": "", "run": ""}
_WRITTEN = "url as last written"


def get(name: str) -> str:
    return st.session_state.get(f"shared {name}", DEFAULTS[name])


def put(**values: Any) -> None:
    for name, value in values.items():
        st.session_state[f"shared {name}"] = str(value)
    write_url()


def read_url() -> None:
    """Take whatever the address says that we did not write there: a new visit, or the Back button."""
    written = st.session_state.get(_WRITTEN, {})
    for name in DEFAULTS:
        if name in st.query_params and st.query_params[name] != written.get(name):
            st.session_state[f"shared {name}"] = st.query_params[name]
    st.session_state[_WRITTEN] = st.query_params.to_dict()


def write_url() -> None:
    """Streamlit clears the address on each change of page, so every run writes it again."""
    wanted = {name: get(name) for name in DEFAULTS if get(name)}
    if st.query_params.to_dict() != wanted:
        st.query_params.from_dict(wanted)
    st.session_state[_WRITTEN] = wanted


def bound(name: str, value: Any, where: str = "") -> dict[str, Any]:
    """Arguments that make a widget show `value` and store the user's change under `name`."""
    key = f"widget {name} {where}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: put(**{name: st.session_state[key]})}
