"""The user's scans: what was recognised, what to predict, and how each scan fits the template."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import streamlit as st

from lacim_core.domains.brains import columns, planes
from lacim_core.domains.brains.cohort import Cohort
from lacim_core.domains.brains.inspection import audit
from lacim_core.domains.brains.mri import Mri
from lacim_core.domains.brains.registration import MIN_QUALITY, register_file
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.system.cache import cache_for
from ui.panels import audits
from ui.shell import draft
from ui.widgets import forms, pictures, text


def show(plan: Plan) -> None:
    assert isinstance(plan.source, Mri) and plan.data is not None
    mapping = plan.source.options.columns
    try:
        cohort = _cohort(plan.data, mapping)
    except InputError as error:
        st.error(text.plain(str(error)))
        _apply(plan, forms.form(draft.editable(("columns",)), plan.recipe.options, "data", 1))
        return
    _columns(cohort, mapping)
    _question(plan, cohort)
    found = audits.found(plan, audit)
    text.section(
        "Audit", f"{len(found['scans']):,} scans of {found['subjects']:,} subjects, read as {found['layout']}."
    )
    audits.verdict(plan, found)
    audits.counts(found, "environment")
    if missing := ", ".join(f"{name} for {count}" for name, count in found["missing"].items() if count):
        st.caption(f"Scans that lack a value: {missing}. They are kept, with the training median in its place.")
    audits.skipped(found)
    _registration(plan, cohort, found)


def _cohort(data: Path, mapping: str) -> Cohort:
    if "audit" not in st.session_state or st.session_state.get("cohort", [None])[0] != (data, mapping):
        with st.spinner("Matching scans to visits…"):
            st.session_state["cohort"] = (data, mapping), Cohort.open(data, mapping)
    return st.session_state["cohort"][1]


def _apply(plan: Plan, chosen: Mapping[str, Any]) -> None:
    if forms.changed(chosen, draft.editable(), plan.recipe.options):
        draft.save(draft.options() | dict(chosen))
        st.rerun()


def _columns(cohort: Cohort, mapping: str) -> None:
    roles, headings = cohort.roles, [heading for heading in cohort.headings if not {",", "="} & set(heading)]

    def remap(role: str, key: str) -> None:
        changed = columns.parse_mapping(mapping) | {role: st.session_state[key] or ""}
        draft.save(draft.options() | {"columns": ",".join(map("=".join, changed.items()))})

    with st.expander(f"Columns: {len(roles)} recognised"):
        cells = st.columns(4)
        for index, role in enumerate(columns.ROLES):
            key, choices = f"role {role} {mapping}", list(dict.fromkeys([*headings, *filter(None, [roles.get(role)])]))
            place = choices.index(roles[role]) if role in roles else None
            label = role.replace("_", " ").capitalize()
            cells[index % 4].selectbox(
                label, choices, place, key=key, on_change=remap, args=(role, key), placeholder="none"
            )


def _question(plan: Plan, cohort: Cohort) -> None:
    """The label, the shift and the test set."""
    values, options, chosen = plan.recipe.options, draft.editable(), {}
    for cell, name in zip(st.columns(4), ("label", "shift", "environments", "context"), strict=True):
        optional = name in ("environments", "context")
        choices = list(dict.fromkeys([*([""] if optional else []), *cohort.usable(), values[name]]))
        chosen[name] = cell.selectbox(
            options[name].label,
            choices,
            choices.index(values[name]),
            lambda choice: choice or "none",
            key=f"question {name} {values[name]}",
            help=options[name].help,
        )
    rest = draft.editable(("label_cuts", "test_environment", "scanner_effect", "grid"))
    chosen |= forms.form(rest, values, "data")
    chosen |= {"test_environment": ""} if chosen["shift"] != values["shift"] else {}
    _apply(plan, chosen | ({"label_cuts": ""} if chosen["label"] != values["label"] else {}))


def _registration(plan: Plan, cohort: Cohort, found: Mapping[str, Any]) -> None:
    assert isinstance(plan.source, Mri) and plan.data is not None
    text.section(
        "Registration",
        f"Quality is the correlation with the template inside the brain. Under {MIN_QUALITY} a scan is flagged; marked "
        "atrophy lowers it too, so look before you exclude.",
    )
    scans, excluded = found["scans"], set(plan.source.options.exclude.replace(",", " ").split())
    order = sorted(range(len(scans)), key=lambda row: (not scans[row]["flags"], scans[row]["quality"]))

    def title(row: int) -> str:
        scan = scans[row]
        split = "" if "problem" in found else f", {scan['split']}"
        return f"{scan['quality']:.2f}{', flagged' if scan['flags'] else ''}{split}: {scan['file'][-70:]}"

    left, right = st.columns([3, 2], gap="large")
    with right:
        row = st.selectbox("Scan, worst first", order, format_func=title)
        for remark in scans[row]["flags"] + scans[row]["notes"]:
            st.warning(text.sentence(remark))
        code = scans[row]["code"]
        leave = st.toggle("Exclude this scan", code in excluded, key=f"exclude {code} {code in excluded}")
        chosen = forms.form(draft.editable(("flagged",)), plan.recipe.options, "data", 1)
        _apply(plan, chosen | ({"exclude": ",".join(sorted(excluded ^ {code}))} if leave != (code in excluded) else {}))
    with left:
        path = next(scan.path for scan in cohort.scans if scan.name == scans[row]["file"])
        values = register_file(path, cache_for(plan.data, "scans")).values
        pictures.strip(
            [planes.with_outline(values / 255)], ["The template's outline should lie on the brain's own."], 720
        )
    with st.expander("Every scan"):
        st.dataframe([scan | {name: "; ".join(scan[name]) for name in ("flags", "notes")} for scan in scans])
