"""How the user's files are read: the question if that is unclear, and each folder level's and column's role."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from lacim_core.data.source import Source
from lacim_core.errors import Ambiguous, InputError
from lacim_core.models.plan import Plan
from lacim_core.readers import levels, manifests
from lacim_core.readers.layouts import NO_TABLE, Folder
from ui.shell import advice, draft, state
from ui.widgets import forms, text

_FIFTH = "1/5"
_SETTLING = ("layout", "columns", "table", "scans", "manifest", "encoding")
_MOST_HEADINGS = 300


def trouble(plan: Plan, error: InputError) -> None:
    """Data that cannot be read as it stands."""
    if isinstance(error, Ambiguous) and error.choices:
        st.warning(
            text.sentence(error.question.replace(f"{plan.data}: ", "").replace(f"{plan.data}/", "")),
            icon=":material/help:",
        )
        st.markdown("**Which is meant?**")
        for meaning, options in error.choices.items():
            st.button(text.plain(meaning), on_click=draft.change, args=(options,), key=f"meant {options}")
    else:
        advice.show(str(error))
    start_again()


def start_again() -> None:
    if chosen := [name for name in _SETTLING if name in draft.options()]:
        help = "Forget how you said that the files are to be read."
        st.button("Read it afresh", icon=":material/restart_alt:", help=help, on_click=draft.forget, args=(chosen,))


def columns(roles: Sequence[str], found: Mapping[str, str], headings: Sequence[str], mapping: str) -> None:
    def remap(role: str, key: str) -> None:
        changed = manifests.parse_mapping(mapping, roles) | {role: st.session_state[key] or ""}
        draft.change({"columns": manifests.written(changed)})

    usable, cells = [heading for heading in headings if "=" not in heading][:_MOST_HEADINGS], st.columns(4)
    for index, role in enumerate(roles):
        choices = list(dict.fromkeys(["", *usable, found.get(role, "")]))
        key, place = f"role {role} {mapping} {found.get(role)}", choices.index(found.get(role, ""))
        label = f"{role.replace('_', ' ').capitalize()} column"
        cells[index % 4].selectbox(
            label, choices, place, lambda name: name or "none", key=key, on_change=remap, args=(role, key)
        )


def folder_levels(plan: Plan, layout: str) -> None:
    """`layout` is the one in use, or "" if there is none yet."""
    assert plan.data is not None
    names, tables = state.kept("levels", plan.data, partial(_names_and_tables, plan.data))
    if tables:
        current = plan.recipe.options["table"]
        choices, words = list(dict.fromkeys(["", *tables, NO_TABLE, current])), {"": "whichever lists the pictures"}
        table = st.selectbox(
            "Table", choices, choices.index(current), lambda n: words.get(n, n), key=f"table {current}"
        )
        draft.apply({"table": table, "columns": ""} if table != current else {})
    roles = [role.replace("group", "ignore") for role in levels.roles_of(layout)] if levels.is_layout(layout) else []
    with st.form(f"levels {layout}", border=False):
        chosen = []
        for level, (cell, own) in enumerate(zip(st.columns(max(len(names), 3)), names[:7], strict=False)):
            role = roles[level] if roles[level:] and roles[level] != levels.BY_NAME else "ignore"
            label = f"Level {level + 1}: {text.plain(', '.join(own[:3])[:50])}{'…' if len(own) > 3 else ''}"
            chosen.append(cell.selectbox(label, levels.ROLES, levels.ROLES.index(role), key=f"level {level} {layout}"))
        by_name = st.checkbox("Each file's name begins with its class", levels.BY_NAME in roles)
        if st.form_submit_button("Read the folders so"):
            named = [*chosen, *(["class"] if by_name else [])]
            if twice := [role for role in named if role != "ignore" and named.count(role) > 1]:
                st.error(f"The {twice[0]} is named twice. Choose one place for it, and set the other to ignore.")
            else:
                draft.apply({"layout": "/".join([*chosen, *([levels.BY_NAME] if by_name else [])]) or "auto"})


def _names_and_tables(data: Path) -> tuple[list[list[str]], list[str]]:
    """Examples of each level's folders, and the tables that lie among them."""
    folder = Folder(data)
    if folder.given or not folder.pictures:
        return [], []
    return levels.examples(list(folder.pictures)), list(folder.tables)


def text_options(plan: Plan, *names: str) -> None:
    draft.apply(forms.form(draft.editable(names), plan.recipe.options))


def units(source: Source) -> str:
    """What a split keeps whole, in the user's word."""
    return "subjects" if source.can("anatomy") else "pictures"


def held_out_choice(plan: Plan, environments: Sequence[str]) -> dict[str, str]:
    """What to hold out: an environment or, for data that has only one, a fold of the subjects."""
    now = plan.recipe.options["test_environment"], plan.recipe.options["test_fold"]
    titles = {("", ""): forms.AUTOMATIC} | {(name, ""): name for name in (*environments, now[0]) if name}
    titles |= {("", _FIFTH): f"a fifth of all {units(plan.source)}"}
    titles.setdefault(now, f"fold {now[1]} of all {units(plan.source)}")
    option, choices = draft.editable()["test_environment"], list(titles)
    chosen = st.selectbox(
        option.label, choices, choices.index(now), titles.__getitem__, key=f"test {now}", help=option.help
    )
    return {"test_environment": chosen[0], "test_fold": chosen[1]}
