"""Whose work is shown. Outside a classroom there is one user. In one, a student is known by a code in a cookie."""

import hashlib
import hmac
import re
import secrets
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import streamlit as st

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError
from lacim_core.system.paths import home
from lacim_core.system.storage import write_bytes
from lacim_core.teaching import classroom
from lacim_core.training.run import Run

BROWSER, ADMITTED = "lacim_browser", "lacim_admitted"
_OFFERED = "code offered"
_CODE_LENGTH = 12
_TRIES_A_MINUTE = 8  # for each browser
_TRIES_FROM_AN_ADDRESS = 300  # Behind a proxy the whole class has one.
_failures: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
_signed_out: dict[str, float] = {}  # when, by code


def owner() -> str:
    """A name for this user's work. A student's code cannot be worked out from it."""
    return _owner_of(_token()) if classroom.is_on() else classroom.LONE_USER


def may_see(run: Run) -> bool:
    return not classroom.is_on() or run.owner == owner()


def runs() -> list[Run]:
    return list(filter(may_see, Run.saved()))


def run_of(recipe: Recipe) -> Run | None:
    """This user's newest run of a complete recipe, which an earlier release may have stored with fewer options."""
    from lacim_core.models.plan import Plan

    for run in runs():
        with suppress(InputError):
            if (own := run.recipe).method == recipe.method and Plan.of(own).recipe == recipe:
                return run
    return None


def admit() -> bool:
    """Set the cookies, and ask for the passcode if it is needed. Returns whether the app may be shown."""
    if not classroom.is_on():
        return True
    if _signed_out.get(_token(), 0) > st.session_state.setdefault("here since", time.monotonic()):
        _become(classroom.new_code(_CODE_LENGTH))  # A tab that was left open signs out with the other.
    admitted = _pass() in (_cookie(ADMITTED), st.session_state.get(ADMITTED))
    cookies = {BROWSER: _token()} | ({ADMITTED: _pass()} if admitted else {})
    # On every visit, since Safari drops a cookie a week after a script last set it.
    lines = (
        f'document.cookie="{name}={value};path=/;max-age=31536000;SameSite=Lax";' for name, value in cookies.items()
    )
    st.html(f"<script>{''.join(lines)}</script>", unsafe_allow_javascript=True)
    if not admitted:
        _ask()
    return admitted


def way_back() -> None:
    """A student's code, a field for the one that they had in another browser, and the way out."""
    if not classroom.is_on():
        return
    with st.container(horizontal=True):
        with st.popover("Your code", icon=":material/key:"):
            st.markdown("Write this down. It opens your lessons, uploads and runs in any browser.")
            _show_code()
            _take_a_code()
        with st.popover("Sign out", icon=":material/logout:"):
            st.markdown("Write your code down first. Your work is kept, and only this code opens it again.")
            _show_code()
            st.button("I have it: sign out", type="primary", on_click=_sign_out)


def _show_code() -> None:
    st.code("-".join(re.findall(".{1,4}", _token())), language=None)


def _take_a_code() -> None:
    with st.form("code", clear_on_submit=True, border=False):
        typed = st.text_input("An earlier code", max_chars=100)
        sent = st.form_submit_button("Open that work")
    code = re.sub("[^0-9a-z]", "", typed.lower())
    if sent and _tried(lambda: _has_work(_owner_of(code)), "No work is kept under that code."):
        st.session_state[_OFFERED] = code
    if st.session_state.get(_OFFERED, _token()) == _token():
        return
    if _has_work(owner()):
        st.warning(
            "The work that is open now stays under the code above. Write that down, or you cannot open it again."
        )
        if not st.button("I have it: open the other work", type="primary"):
            return
    _become(st.session_state[_OFFERED])
    st.session_state[ADMITTED] = _pass()
    st.rerun()


def _sign_out() -> None:
    _signed_out[_token()] = time.monotonic()
    _become(classroom.new_code(_CODE_LENGTH))


def _become(code: str) -> None:
    st.session_state.clear()
    st.query_params.clear()
    st.session_state[BROWSER] = code


def _has_work(name: str) -> bool:
    places = (f"courses/{name}.json", f"uploads/{name}", f"bin/{name}")
    return any((home() / place).exists() for place in places) or any(run.owner == name for run in Run.saved())


def _ask() -> None:
    st.title("LaCIM Explorer", anchor=False)
    with st.form("passcode", width=360):
        attempt = st.text_input("Classroom passcode", type="password", max_chars=200)
        if not st.form_submit_button("Enter", type="primary"):
            return
    if _tried(lambda: classroom.admits(attempt), "That is not the passcode. Your teacher has it."):
        st.session_state[ADMITTED] = _pass()
        st.rerun()


def _tried(is_right: Callable[[], bool], refusal: str) -> bool:
    """Guessing is slowed."""
    failures = _failures[address if isinstance(address := st.context.ip_address, str) else "this machine"]
    failures[:] = [(moment, who) for moment, who in failures if time.monotonic() - moment < 60]
    if sum(who == owner() for _, who in failures) >= _TRIES_A_MINUTE or len(failures) >= _TRIES_FROM_AN_ADDRESS:
        refusal = "Too many tries. Wait a minute."
    elif is_right():
        return True
    else:
        failures.append((time.monotonic(), owner()))
    st.error(refusal, width=360)
    return False


def _owner_of(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()[:24]


def _cookie(name: str) -> str:
    value = st.context.cookies.get(name)
    return value if isinstance(value, str) and re.fullmatch("[0-9a-z]{12,64}", value) else ""


def _token() -> str:
    if BROWSER not in st.session_state:
        st.session_state[BROWSER] = _cookie(BROWSER) or classroom.new_code(_CODE_LENGTH)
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
