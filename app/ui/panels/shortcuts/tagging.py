"""The user gives the context: by tagging pictures, or in phrases."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st
import torch

from lacim_core.analysis import latents
from lacim_core.analysis.survey import Survey
from lacim_core.config.options import declared
from lacim_core.errors import InputError
from lacim_core.networks import words
from lacim_core.reports import shortcuts
from lacim_core.shortcuts import scouts, tags
from lacim_core.shortcuts.groups import turns
from lacim_core.shortcuts.origins import ContextOptions
from ui.components import thumbnails
from ui.shell import decisions, draft, locations, pages, selection, state, surveys
from ui.widgets import controls, pictures, scatter, text

_OFFERED, _POINTS, _LISTED = 24, 400, 120


def show(survey: Survey) -> None:
    """It comes before anything that a tag changes, so that the pictures stay where they are."""
    ways = {"click": "Click on them", "lasso": "Draw round them"}
    ways |= {"words": "Type phrases"} if survey.pixels.spec.is_image else {}
    way = controls.segments("How", "give", ways, label_visibility="collapsed")
    example = "on land, on water" if survey.pixels.spec.is_image else "old scanner, new scanner"
    if way == "words":
        _phrases()
    elif (name := _name(example)) is not None:
        (_by_click if way == "click" else _by_lasso)(survey, name)
    if decisions.tagged():
        tagged = decisions.tags_at_hand(survey.plan)
        counts = ", ".join(f"{name}: {len(codes):,}" for name, codes in tagged.items())
        short = tags.FEWEST - sum(map(len, tagged.values()))
        with st.container(horizontal=True, vertical_alignment="center"):
            more = (
                f"Tag {short} more, and they spread." if short > 0 else "About six of each class and context is enough."
            )
            st.caption(f"Tagged so far. {text.plain(counts)}. {more}", width="stretch")
            st.button("Remove the tags", on_click=_remove)
        with text.fold("The tagged pictures"):
            _tagged(survey, tagged)
    elif st.session_state.get(_removed()):
        st.button("Bring the tags back", on_click=_bring_back)


def from_slices(slices: Sequence[Mapping[str, Any]]) -> None:
    """An audit's slice as one context."""
    if not slices or (inventory := draft.dataset().inventory) is None:
        return
    with st.container(horizontal=True):
        for number, found in enumerate(slices, 1):
            if st.button(f"Use slice {number} as a context", icon=":material/sell:", help="Its pictures are tagged."):
                names = set(found["files"])
                decisions.tag(f"like slice {number}", {file.code for file in inventory.files if file.name in names})
                st.switch_page(pages.path("shortcuts"))


def _removed() -> str:
    return f"tags removed from {draft.plan().data}"


def _remove() -> None:
    st.session_state[_removed()] = tagged = decisions.tagged()
    decisions.tag("", set().union(*tagged.values()))


def _bring_back() -> None:
    for name, codes in st.session_state.pop(_removed(), {}).items():
        decisions.tag(name, codes)


def _name(example: str) -> str | None:
    """The context that the next click gives, or "" to take a tag away."""

    def typed(listing: str) -> None:
        given = (" ".join(own.split())[:30] for own in listing.split(","))
        decisions.set_tag_names(list(dict.fromkeys(filter(None, given)))[:16])

    names = decisions.tag_names()
    binding = state.bound("tag names", ", ".join(names), changed=typed)
    st.text_input("The contexts, with commas", None, 300, placeholder=example, **binding)
    if not names:
        st.caption("Name them first, and press Enter. Then you are shown examples to tag.")
        return None
    titles = {name: text.plain(name) for name in names} | {"": "No tag"}
    return st.radio("Tag as", list(titles), format_func=titles.__getitem__, horizontal=True)


def _codes(survey: Survey) -> list[str]:
    assert survey.pixels.inventory is not None
    return [file.code for file in survey.pixels.inventory.of(survey.rows)]


def _by_click(survey: Survey, name: str) -> None:
    codes, tagged = _codes(survey), {code: own for own, its in decisions.tagged().items() for code in its}
    rows = state.kept("offered", survey.plan.recipe, lambda: _next_to_tag(survey, [code in tagged for code in codes]))
    train = survey.rows
    rows = [row for row in rows if row < len(train)]
    tiles: list[thumbnails.Tile] = [
        {
            "key": codes[row],
            "src": selection.small(x),
            "words": f"{survey.pixels.spec.classes[train.y[row]]}, {tagged.get(codes[row], 'not tagged')}",
            "name": tagged.get(codes[row], "·"),
            "marks": [],
        }
        for row, x in zip(rows, train[rows].loaded().x if rows else (), strict=True)
    ]
    thumbnails.row(tiles, "", False, lambda code: decisions.tag(name, {code} & set(codes)), "tagging", wrap=True)
    help = "Ones that have no tag. Once your tags have spread, those in most doubt come first."
    st.button("Offer more to tag", help=help, on_click=state.forget, args=("offered",))


def _next_to_tag(survey: Survey, tagged: list[bool]) -> list[int]:
    """Each group in turn, so that the exceptions are offered too. Once the tags have spread, the least sure first."""
    y, proposal = survey.y, next(iter(surveys.outcome(survey).finding.proposals), None)
    unsure = proposal is not None and proposal.basis == "tags"
    order = proposal.rule.margin.argsort(stable=True) if proposal and unsure else torch.arange(len(y))
    order = order[~torch.tensor(tagged)[order]]
    group = y if proposal is None else y * proposal.rule.contexts + proposal.rule.k
    return order[turns(group[order]).argsort(stable=True)][:_OFFERED].tolist()


def _tagged(survey: Survey, tagged: Mapping[str, set[str]]) -> None:
    named = [(code, name) for name, codes in tagged.items() for code in sorted(codes)][:_LISTED]
    images = shortcuts.pictures_of([code for code, _ in named], survey.pixels)
    tiles: list[thumbnails.Tile] = [
        {"key": code, "src": pictures.data_url(image), "words": name, "name": name, "marks": []}
        for (code, name), image in zip(named, images, strict=False)
    ]
    thumbnails.row(tiles, "", False, lambda code: decisions.tag("", {code}), "tagged", wrap=True)
    st.caption("Click one to take its tag away.")


def _projected(survey: Survey) -> scatter.Projected:
    seen = survey.train[:_POINTS]
    if survey.parts > 1:
        whole, _, background, *_ = seen.x.chunk(survey.parts, 1)
        spaces = {"The whole": whole, "The background": background}
    else:
        spaces = {"The whole": scouts.unsupervised(seen)}
    points = {title: scatter.in_unit_square(latents.project(own, "PCA")) for title, own in spaces.items()}
    return scatter.Projected({}, points, scatter.sheet_of(survey.rows[:_POINTS]))


def _by_lasso(survey: Survey, name: str) -> None:
    rows, codes = survey.rows[:_POINTS], _codes(survey)[:_POINTS]
    points = surveys.kept(survey, "to lasso", lambda: _projected(survey))
    tagged = decisions.tagged()
    given = torch.tensor([next((1 + i for i, own in enumerate(tagged.values()) if code in own), 0) for code in codes])
    marks = scatter.Marks("tag", given, ["not tagged", *tagged])

    def caught(found: list[int]) -> None:
        decisions.tag(name, {codes[row] for row in found})

    captions = pictures.captions(rows, survey.pixels.spec)
    scatter.plot(points, marks, captions, clicked=lambda row: caught([row]), caught=caught)
    st.caption("Near points are alike. Point at one to see it, and drag round several to tag them.")


def _phrases() -> None:
    ready = words.is_at_hand()
    with st.form("phrases", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        saved = [*decisions.phrases().split("|"), "", ""]
        first = st.text_input("One context", saved[0], placeholder="on land", max_chars=100)
        second = st.text_input("The other", saved[1], placeholder="on water", max_chars=100)
        if not st.form_submit_button("Use them" if ready else f"Download {words.DOWNLOAD_MB} MB, and use them"):
            return
    typed = "|".join(filter(None, (own.replace("|", " ").strip() for own in (first, second))))
    try:
        declared(ContextOptions)["context_words"].parse("context_words", typed)
    except InputError:
        st.error("Type two phrases, or clear both to do without.")
        return
    if typed:
        with locations.progress_shown():
            words.fetch()
    decisions.set_phrases(typed)
    st.rerun()
