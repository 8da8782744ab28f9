"""Errors that the user can mend, as messages on the page."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from lacim_core.errors import InputError, MissingData, message_of
from ui.shell import pages, state
from ui.widgets import text


@contextmanager
def shown() -> Iterator[None]:
    try:
        yield
    except MissingData as error:
        st.info(text.sentence(str(error)), icon=":material/folder_open:")
        if st.session_state["page"] != "data":
            pages.link("data", "Go to Data")
    except (OSError, ModuleNotFoundError) as error:
        st.error(text.plain(message_of(error)))
    except InputError as error:
        st.error(text.plain(str(error)))
        if st.session_state["page"] != "data" and pages.has_data_page(state.get("dataset")):
            pages.link("data", "Go to Data")
