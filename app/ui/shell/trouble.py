"""Errors that the user can mend, as messages on the page."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st
from streamlit import error_util
from streamlit.elements import exception

from lacim_core.errors import InputError, MissingData, TrainingError, message_of
from ui.shell import pages, state
from ui.widgets import text

_REFUSALS = (InputError, TrainingError, OSError, ModuleNotFoundError)
_show_uncaught = error_util.show_uncaught_app_exception


@contextmanager
def shown() -> Iterator[None]:
    try:
        yield
    except _REFUSALS as error:
        _tell(error)


def reword_uncaught() -> None:
    """Callbacks and fragments run outside `shown`. Only `st.App` has a public hook for them, and AppTest has none."""

    def show(ex: BaseException) -> None:
        if isinstance(ex, _REFUSALS):
            _tell(ex)
            st.button("Back to the page")
        else:
            _show_uncaught(ex)

    error_util.show_uncaught_app_exception = show
    # Streamlit's own words send the user to a cloud service.
    exception._GENERIC_UNCAUGHT_EXCEPTION_TEXT = (  # type: ignore[misc]
        "Something went wrong in LaCIM Explorer. Your saved work is safe: reload the page. The details are in the "
        "terminal that runs the app."
    )


def _tell(error: Exception) -> None:
    from ui.shell import advice

    if missing := isinstance(error, MissingData):
        st.info(text.sentence(advice.in_words(message_of(error))), icon=":material/folder_open:")
    else:
        advice.show(message_of(error))
    about_data = missing or (isinstance(error, InputError) and pages.has_data_page(state.get("dataset")))
    if about_data and st.session_state.get("page") not in ("data", "your_scan"):
        pages.link("data", "Go to Data")
