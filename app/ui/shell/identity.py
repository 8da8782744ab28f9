"""Which browser this is, and in a classroom whether it has given the passcode. Cookies keep both over a refresh."""

import hashlib
import hmac
import re
import secrets
import time
from collections import defaultdict
from contextlib import suppress

import streamlit as st

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError
from lacim_core.system.paths import home
from lacim_core.system.storage import write_bytes
from lacim_core.teaching import classroom
from lacim_core.training.run import Run
from lacim_core.workspace import uploads

BROWSER, ADMITTED = "lacim_browser", "lacim_admitted"
_TRIES_A_MINUTE = 8  # for each browser
_TRIES_FROM_AN_ADDRESS = 300  # Behind a proxy the whole class has one.
_failures: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)


def owner() -> str:
    """A name for this browser's work. The cookie cannot be worked out from it."""
    return hashlib.sha256(_token().encode()).hexdigest()[:24]


def may_see(run: Run) -> bool:
    """In a classroom, only its own. Elsewhere, all but those that trained on another browser's upload."""
    if classroom.is_on():
        return run.owner == owner()
    try:
        return uploads.owner_of(run.recipe.data) in (None, owner())
    except InputError:
        return True  # A damaged run must stay in sight, to be deleted.


def runs() -> list[Run]:
    return list(filter(may_see, Run.saved()))


def run_of(recipe: Recipe) -> Run | None:
    """This browser's newest run of a complete recipe, which an earlier release may have stored with fewer options."""
    from lacim_core.models.plan import Plan

    for run in runs():
        with suppress(InputError):
            if (own := run.recipe).method == recipe.method and Plan.of(own).recipe == recipe:
                return run
    return None


def admit() -> bool:
    """Set the cookies, and ask for the passcode if it is needed. Returns whether the app may be shown."""
    cookies = {BROWSER: _token()}
    admitted = not classroom.is_on() or _pass() in (_cookie(ADMITTED), st.session_state.get(ADMITTED))
    if admitted and classroom.is_on():
        cookies[ADMITTED] = _pass()
    if new := {name: value for name, value in cookies.items() if _cookie(name) != value}:
        lines = (
            f'document.cookie="{name}={value};path=/;max-age=31536000;SameSite=Lax";' for name, value in new.items()
        )
        st.html(f"<script>{''.join(lines)}</script>", unsafe_allow_javascript=True)
    if not admitted:
        _ask()
    return admitted


def _ask() -> None:
    st.title("LaCIM Explorer", anchor=False)
    with st.form("passcode", width=360):
        attempt = st.text_input("Classroom passcode", type="password", max_chars=200)
        if not st.form_submit_button("Enter", type="primary"):
            return
    failures = _failures[address if isinstance(address := st.context.ip_address, str) else "this machine"]
    failures[:] = [(moment, who) for moment, who in failures if time.monotonic() - moment < 60]
    if sum(who == owner() for _, who in failures) >= _TRIES_A_MINUTE or len(failures) >= _TRIES_FROM_AN_ADDRESS:
        st.error("Too many tries. Wait a minute.", width=360)
    elif classroom.admits(attempt):
        st.session_state[ADMITTED] = _pass()
        st.rerun()
    else:
        failures.append((time.monotonic(), owner()))
        st.error("That is not the passcode. Your teacher has it.", width=360)


def _cookie(name: str) -> str:
    value = st.context.cookies.get(name)
    return value if isinstance(value, str) and re.fullmatch("[0-9a-f]{32,64}", value) else ""


def _token() -> str:
    if BROWSER not in st.session_state:
        st.session_state[BROWSER] = _cookie(BROWSER) or secrets.token_hex(16)
    return st.session_state[BROWSER]


def _pass() -> str:
    """Proof that this browser gave today's passcode. It outlives a restart, and a new passcode voids it."""
    return hmac.new(_secret(str(home())), f"{classroom.passcode()}|{_token()}".encode(), "sha256").hexdigest()


@st.cache_resource(show_spinner=False)
def _secret(for_home: str) -> bytes:
    if not (path := home() / "classroom.key").exists():
        home().mkdir(parents=True, exist_ok=True)
        write_bytes(path, secrets.token_bytes(32))
    return path.read_bytes()
