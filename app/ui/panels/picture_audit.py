"""What a set of the user's pictures holds."""

import streamlit as st

from lacim_core.domains.photos.inspection import audit
from lacim_core.models.plan import Plan
from ui.panels import audits
from ui.shell import draft
from ui.widgets import forms, pictures, text

_PREVIEW = 24


def show(plan: Plan) -> None:
    options = draft.editable(("layout", "test_environment", "sampling", "image_size"))
    if forms.changed(chosen := forms.form(options, plan.recipe.options, "data"), options, plan.recipe.options):
        draft.save(draft.options() | chosen)
        st.rerun()
    found = audits.found(plan, audit)
    text.section("Audit", f"Read as {text.plain(found['layout'])}.")
    totals = {"Pictures": found["images"]} | {
        name.capitalize(): len(found[name]) for name in ("classes", "environments", "contexts")
    }
    for column, (name, count) in zip(st.columns(len(totals)), totals.items(), strict=True):
        column.metric(name, f"{count:,}")
    audits.verdict(plan, found)
    for by in ("environment", "context") if found["contexts"] else ("environment",):
        audits.counts(found, by)
    if empty := found["empty_cells"]:
        names = "; ".join(" with ".join(reversed(cell.values())) for cell in empty[:12])
        st.warning(
            text.plain(f"Empty cells, where no accuracy can be measured: {names}{'…' if len(empty) > 12 else ''}")
        )
    audits.skipped(found)
    if copies := found["duplicates"]:
        across = sum(entry["across_splits"] for entry in copies)
        with st.expander(
            f"Duplicates: {len(copies):,}, of which {across:,} across splits",
            across > 0,
            icon=":material/content_copy:",
        ):
            st.caption("An exact copy of a held-out picture is never trained on. Near copies are only reported.")
            st.dataframe(
                [
                    {
                        "Files": ", ".join(row["files"]),
                        "Splits": ", ".join(row["splits"]),
                        "Exact": row["exact"],
                        "Labels differ": row["labels_differ"],
                    }
                    for row in copies
                ]
            )
    if "problem" not in found:
        dataset = draft.dataset()
        text.section("Preview", "Training pictures, as the models are given them.")
        shown = dataset.train[:_PREVIEW].loaded()
        pictures.strip(shown.x, pictures.captions(shown, dataset.spec), 110)
