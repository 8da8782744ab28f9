"""The choices that make a view. They live in the URL too, so a refresh or a shared link restores them.

What belongs to a person, such as a guess in a lesson, is stored with their work and never here.
Those in `DEFAULTS` carry across pages. One that is named `page.control` is in the address only on its own page.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")
FILTERS = ("only", "label", "context", "environment")  # of the gallery
_OF_TRAIN = ("methods", "steps", "network", "preset", "options")
_OF_DATA = ("a", "b", "image", "lasso", "priors", "trained", "run", *FILTERS)  # of one set of the user's files
OF_A_DATASET = (*_OF_DATA, "rules", "data", "paint", *_OF_TRAIN)
DEFAULTS = {"dataset": "digits"} | dict.fromkeys((*OF_A_DATASET, "order", "seed", "palette"), "")
_IN_FLIGHT = 3  # seconds
_WRITTEN = "url as last written"
_TIED = "controls tied to the data"


def get(name: str) -> str:
    return _values().get(name, DEFAULTS.get(name, ""))


def put(**values: Any) -> None:
    _values().update({name: str(value) for name, value in values.items()})
    write_url()


def is_given(name: str) -> bool:
    return name in _values()


def choose_dataset(name: str) -> None:
    """What was chosen for the last one is set aside, and comes back with it."""
    _exchange(get("dataset"), name, OF_A_DATASET)
    put(dataset=name)


def choose_data(last: str, name: str) -> None:
    """The same, between two sets of the user's files."""
    _exchange(last, name, _OF_DATA)
    put(data=name)


def _exchange(last: str, new: str, names: Sequence[str]) -> None:
    if last != new and is_given("dataset"):
        aside = st.session_state.setdefault("set aside", {})
        aside[last] = {name: get(name) for name in names}
        _values().update(dict.fromkeys(names, "") | aside.pop(new, {}))
        for control in st.session_state.get(_TIED, ()):
            _values().pop(control, None)


def tie_to_data(control: str) -> None:
    """This page's control goes back to its default when other data is chosen. Others keep their values."""
    st.session_state.setdefault(_TIED, set()).add(on_this_page(control))


def on_this_page(control: str) -> str:
    return f"{st.session_state.get('page', '')}.{control}"


def clear_page() -> None:
    for name in [name for name in _values() if name.startswith(on_this_page(""))]:
        del _values()[name]


def read_url() -> None:
    """Take whatever the address says that we did not write there: a new visit, or the Back button."""
    written, address = st.session_state.get(_WRITTEN, {}), st.query_params.to_dict()
    # A page that polls sends its address again and again, and some of those left before our last change reached it.
    stale = st.session_state.get("replaced", {}) if _recent(st.session_state.get("polled")) else {}
    new = {name: value for name, value in address.items() if value != written.get(name)}
    new = {name: value for name, value in new.items() if not _recent(stale.get((name, value)))}
    _exchange(get("dataset"), new.get("dataset", get("dataset")), OF_A_DATASET)
    _values().update(new)
    st.session_state[_WRITTEN] = address


def write_url() -> None:
    """Streamlit clears the address on each change of page, so every run writes it again."""
    own = [name for name in _values() if name.startswith(on_this_page(""))]
    wanted = {name: get(name) for name in (*DEFAULTS, *own) if get(name)}
    replaced = {pair: when for pair, when in st.session_state.get("replaced", {}).items() if _recent(when)}
    gone = st.session_state.get(_WRITTEN, {}).items() - wanted.items()
    st.session_state["replaced"] = replaced | dict.fromkeys(gone, time.monotonic())
    if st.query_params.to_dict() != wanted:
        st.query_params.from_dict(wanted)
    st.session_state[_WRITTEN] = wanted


def bound(name: str, value: Any, where: str = "", changed: Callable[[Any], None] | None = None) -> dict[str, Any]:
    """Arguments that make a widget show `value`. The user's change goes to `changed`, or is stored under `name`."""
    key = f"widget {name} {where}"
    st.session_state[key] = value
    store = changed or (lambda new: put(**{name: new}))
    return {"key": key, "on_change": lambda: store(st.session_state[key])}


def steady(name: str, value: Any, options: Any) -> dict[str, Any]:
    """`bound`, for a widget beside something that polls.

    Each poll carries the value that the browser had when it left. So a change of ours makes a new widget, and the
    browser's late word on the old one is never taken for the user's.
    """
    key, shown = st.session_state.get(f"steady {name}", ("", None))
    if shown != options or st.session_state.get(key) != value:
        key = f"widget {name} {time.monotonic_ns()}"
        st.session_state[key], st.session_state[f"steady {name}"] = value, (key, options)

    def changed() -> None:
        if st.session_state[f"steady {name}"][0] == key:
            put(**{name: st.session_state[key]})

    return {"key": key, "on_change": changed}


def kept(name: str, key: Any, make: Callable[[], T]) -> T:
    """What is slow to make, kept for this visit until its `key` changes or it is forgotten."""
    if not is_kept(name, key):
        st.session_state[f"kept {name}"] = key, make()
    return st.session_state[f"kept {name}"][1]


def is_kept(name: str, key: Any) -> bool:
    return f"kept {name}" in st.session_state and st.session_state[f"kept {name}"][0] == key


def forget(*names: str) -> None:
    for name in names:
        st.session_state.pop(f"kept {name}", None)


def polled() -> None:
    st.session_state["polled"] = time.monotonic()


def _recent(moment: float | None) -> bool:
    return moment is not None and time.monotonic() - moment < _IN_FLIGHT


def _values() -> dict[str, str]:
    return st.session_state.setdefault("shared", {})
