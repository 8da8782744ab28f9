"""Find the telling input: filters, a row of thumbnails, and the one that is selected."""

import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import streamlit as st
import torch
from torch import Tensor

from lacim_core.analysis.contexts import MOST_SWAPPED
from lacim_core.errors import InputError
from ui.components import thumbnails
from ui.panels.explore import answers
from ui.shell import selection, state
from ui.shell.selection import Gallery, Selected
from ui.widgets import pictures, text

ON_A_PAGE = 24
_ORDERS = {"": "Most telling first", "sure": "Most confident first", "unsure": "Least confident first"}


def lasso(shown: Gallery) -> list[int] | None:
    """The address holds a bit for each row, and a digest of the test set that they count in."""
    digest, _, bits = state.get("lasso").partition(".")
    if not bits or digest != _digest(shown):
        return None
    with suppress(ValueError):
        caught = np.unpackbits(np.frombuffer(urlsafe_b64decode(bits), np.uint8))
        return caught[: len(shown.everything)].nonzero()[0].tolist() or None
    return None


def _digest(shown: Gallery) -> str:
    return f"{zlib.crc32(repr((shown.model.plan.variant.options, shown.keys)).encode()):08x}"


def set_lasso(shown: Gallery, rows: list[int] | None) -> None:
    bits = np.packbits(np.isin(np.arange(len(shown.everything)), rows or [])).tobytes().rstrip(b"\0")
    state.put(lasso=f"{_digest(shown)}.{urlsafe_b64encode(bits).decode()}" if bits else "")
    st.session_state.pop("gallery page", None)


def kinds(shown: Gallery) -> dict[str, str]:
    source, found = shown.model.source, {"": "All"}
    if len(shown.sides) > 1:
        found |= {"b-only": "A wrong, B right", "a-only": "A right, B wrong"}
    found["wrong"] = "Both wrong" if len(shown.sides) > 1 else "Wrong"
    if getattr(source, "swap_targets", ()):
        found["flips"] = "Changed by a swap"
    return found | ({"breaks": "Exceptions"} if shown.rows.context is not None else {})


def matching(shown: Gallery) -> Tensor:
    """The rows that pass the filters, in the chosen order."""
    (a, b), rows, spec = (shown.answers[0], shown.answers[-1]), shown.rows, shown.model.spec
    tests = {
        "": lambda: torch.ones(len(rows), dtype=torch.bool),
        "b-only": lambda: b.right & ~a.right,
        "a-only": lambda: a.right & ~b.right,
        "wrong": lambda: ~a.right & ~b.right,
        "flips": shown.flips,
        "breaks": shown.breaks_shortcut,
    }
    passing = tests[kind if (kind := state.get("only")) in kinds(shown) else ""]().clone()
    if (label := _place("label", spec.classes)) is not None:
        passing &= rows.y == label
    if (context := _place("context", spec.contexts)) is not None and rows.context is not None:
        passing &= rows.context == context
    if (place := _place("environment", list(shown.environments))) is not None:
        passing &= list(shown.environments.values())[place]
    if (caught := lasso(shown)) is not None:
        passing &= torch.isin(torch.arange(len(rows)), torch.tensor(caught))
    by_confidence = (a.confidence + b.confidence).argsort(descending=state.get("order") == "sure", stable=True)
    order = by_confidence if state.get("order") in ("sure", "unsure") else shown.telling_first()
    return order[passing[order]]


def choose(shown: Gallery) -> Selected:
    if not state.get("image") and len(passing := matching(shown)):
        state.put(image=int(passing[0]))
    chosen, spec = selection.selected(shown), shown.model.spec
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            offered = kinds(shown)
            binding = state.bound("only", state.get("only") if state.get("only") in offered else "")
            st.pills(
                "Show only",
                list(offered),
                required=True,
                format_func=offered.__getitem__,
                label_visibility="collapsed",
                wrap=True,
                **binding,
            )
            named = {"label": spec.classes, "context": spec.contexts, "environment": list(shown.environments)}
            _more(named, shown.model.source.context_word)
            if (caught := lasso(shown)) is not None:
                st.button(f"Lasso: {len(caught)}", icon=":material/close:", on_click=set_lasso, args=(shown, None))
        rows = matching(shown).tolist()
        filtered = lasso(shown) is not None or any(state.get(name) for name in ("only", *named))
        keys = [*([] if filtered else reversed(selection.uploads(shown.model))), *(shown.keys[row] for row in rows)]
        page = _page(keys, chosen.key)
        tiles = [tile for key in keys[page * ON_A_PAGE :][:ON_A_PAGE] if (tile := _tile(shown, key))]
        if tiles:
            thumbnails.row(tiles, chosen.key, pictures.is_tiny(spec.shape), lambda key: state.put(image=key))
        else:
            st.caption(f"No {shown.model.source.input_word} passes these filters.")
        _footer(shown, chosen, keys, len(rows), page)
    return chosen


def _place(name: str, names: Sequence[str]) -> int | None:
    """The address holds a number, since a user's own names stay out of it."""
    return int(state.get(name)) if state.get(name) in map(str, range(len(names))) else None


def _more(named: dict[str, Sequence[str]], word: str) -> None:
    chosen = [names[place] for name, names in named.items() if (place := _place(name, names)) is not None]
    with st.popover(
        text.plain(", ".join(chosen)[:40]) or "Filter and sort", icon=":material/tune:", key="gallery filters"
    ):
        for (name, names), title in zip(named.items(), ("Class", word.capitalize(), "Environment"), strict=True):
            if len(names) > 1:
                titles = {"": "any"} | {str(place): own for place, own in enumerate(names)}
                value = state.get(name) if state.get(name) in titles else ""
                st.selectbox(title, list(titles), format_func=titles.__getitem__, **state.bound(name, value))
        order = state.get("order") if state.get("order") in _ORDERS else ""
        help = "Telling ones are those on which the models differ. Confidence is the mean of the models'."
        st.radio("Order", list(_ORDERS), format_func=_ORDERS.__getitem__, help=help, **state.bound("order", order))


def _page(keys: list[str], key: str) -> int:
    """The page that was turned to, until the selection or the list changes. Then it is the selection's own."""
    about, page = st.session_state.get("gallery page", (None, 0))
    if about != (now := (key, len(keys), keys[:3])):
        page = keys.index(key) // ON_A_PAGE if key in keys and (about is None or about[1:] == now[1:]) else 0
        st.session_state["gallery page"] = now, page
    return page


def _turn(page: int) -> None:
    st.session_state["gallery page"] = st.session_state["gallery page"][0], page


def _tile(shown: Gallery, key: str) -> thumbnails.Tile | None:
    if (row := shown.row(key)) is None:
        with suppress(InputError):
            given = selection.prepared(shown.model, selection.uploads(shown.model)[key], selection.paint(shown.model))
            source = selection.small(given.x)
            return {"key": key, "src": source, "words": f"Yours: {given.name}", "name": given.name, "marks": []}
        return None
    classes = shown.model.spec.classes
    pairs = [(side.letter, own) for side, own in zip(shown.sides, shown.answers, strict=True)]
    said = (f"{letter} is {'right' if own.right[row] else 'wrong'}: {classes[own.guess[row]]}" for letter, own in pairs)
    return {
        "key": key,
        "src": shown.thumbnail(row),
        "words": f"{shown.name(row)}, {classes[shown.rows.y[row]]}. {'. '.join(said)}.",
        "name": shown.name(row).rpartition("/")[2].removeprefix("Scan ") if shown.files else "",
        "marks": [(letter, bool(own.right[row])) for letter, own in pairs],
    }


def _footer(shown: Gallery, chosen: Selected, keys: list[str], count: int, page: int) -> None:
    spec = shown.model.spec
    facts = ["your upload"] if chosen.label is None else [f"label **{text.plain(spec.classes[chosen.label])}**"]
    facts += [] if chosen.context is None else [f"in **{text.plain(spec.contexts[chosen.context])}**"]
    said = [
        f"{side.letter}: {text.plain(answers.said(side.model, chosen.given, chosen.label))}" for side in shown.sides
    ]
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        st.markdown(f"**{text.plain(chosen.name)}**, {', '.join(facts)}. {' · '.join(said)}", width="stretch")
        tried = state.get("only") == "flips" and not shown.model.source.crossed and len(shown.rows) > MOST_SWAPPED
        among = MOST_SWAPPED if tried else len(shown.rows)
        whole = f"{'a sample of' if tried else 'the first' if among < len(shown.everything) else 'all'} {among:,}"
        st.caption(whole.capitalize() if count == among else f"{count:,} of {whole}", width="content")
        last = (len(keys) - 1) // ON_A_PAGE
        for step, label in ((-1, "‹ Earlier"), (1, "Later ›")):
            st.button(
                label, type="tertiary", on_click=_turn, args=(page + step,), disabled=not 0 <= page + step <= last
            )
        following = keys[(keys.index(chosen.key) + 1) % len(keys) if chosen.key in keys else 0] if keys else chosen.key
        st.button("Another", on_click=lambda: state.put(image=following), disabled=not keys)
