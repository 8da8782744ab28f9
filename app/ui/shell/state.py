"""The choices that make a view. They live in the URL too, so a refresh or a shared link restores them.

Those in `DEFAULTS` carry across pages. One that is named `page.control` is in the address only on its own page.
"""

from typing import Any

import streamlit as st

DEFAULTS = {"dataset": "digits", "a": "", "b": "", "image": "0", "priors": "", "run": "", "data": ""}
_WRITTEN = "url as last written"


def get(name: str) -> str:
    return _values().get(name, DEFAULTS.get(name, ""))


def put(**values: Any) -> None:
    _values().update({name: str(value) for name, value in values.items()})
    write_url()


def on_this_page(control: str) -> str:
    return f"{st.session_state.get('page', '')}.{control}"


def clear_page() -> None:
    for name in [name for name in _values() if name.startswith(on_this_page(""))]:
        del _values()[name]


def read_url() -> None:
    """Take whatever the address says that we did not write there: a new visit, or the Back button."""
    written, address = st.session_state.get(_WRITTEN, {}), st.query_params.to_dict()
    _values().update({name: value for name, value in address.items() if value != written.get(name)})
    st.session_state[_WRITTEN] = address


def write_url() -> None:
    """Streamlit clears the address on each change of page, so every run writes it again."""
    own = [name for name in _values() if name.startswith(on_this_page(""))]
    wanted = {name: get(name) for name in (*DEFAULTS, *own) if get(name)}
    if st.query_params.to_dict() != wanted:
        st.query_params.from_dict(wanted)
    st.session_state[_WRITTEN] = wanted


def bound(name: str, value: Any, where: str = "") -> dict[str, Any]:
    """Arguments that make a widget show `value` and store the user's change under `name`."""
    key = f"widget {name} {where}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: put(**{name: st.session_state[key]})}


def _values() -> dict[str, str]:
    return st.session_state.setdefault("shared", {})
