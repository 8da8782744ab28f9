"""What to do after the finding: collect, label, check, train again, and hand the model over."""

from typing import Any

import streamlit as st

from lacim_core.analysis import shortcut
from lacim_core.analysis.advice import Advice
from lacim_core.analysis.survey import Outcome, Survey
from lacim_core.errors import MissingData
from lacim_core.reports import shortcuts
from lacim_core.workspace.labelling import Labelling
from ui.panels.improve import handover, labelling, rounds
from ui.panels.train import progress
from ui.shell import decisions, draft, locations, pages, state, surveys
from ui.widgets import controls, pictures, text


def collect(survey: Survey, outcome: Outcome, wanted: list[dict[str, Any]]) -> None:
    if not outcome.groups:
        return
    grid = shortcut.grid(survey, outcome.groups)
    cells = {(row["label"], cell["context"]): cell for row in grid for cell in row["cells"]}
    for own in wanted:
        st.markdown(f"**{text.plain(own['sentence'])}**")
        keys = cells.get((own["label"], own["context"]), {}).get("keys", [])
        # With none of its own, other classes show what the context looks like.
        others = [
            key for (label, _), cell in cells.items() if label != own["label"] and cell["usual"] for key in cell["keys"]
        ]
        if shown := shortcuts.pictures_of(keys or others[:6], survey.pixels):
            st.caption("Like these:" if keys else f"With a {outcome.groups.word} like those of these other pictures:")
            pictures.strip(shown, [""] * len(shown), 96)


def train_again(work: Labelling) -> None:
    draft.save(draft.options() | {"corrections": str(work.table() or "")})
    progress.start(decisions.pair(decisions.plan()))


answer = text.title("Improve and hand over")
if (upload := locations.chosen(state.get("dataset"))) is None:
    raise MissingData("this page is for your own pictures: give them first")
progress.keep_warm()
survey, work = surveys.of(plan := decisions.plan()), Labelling(upload)
outcome = surveys.outcome(survey)
advice = surveys.kept(survey, (outcome, "advice"), lambda: Advice(survey, outcome))
wanted, gain = surveys.kept(survey, (outcome, "collect"), lambda: (advice.collect(), advice.gain()))
if wanted:
    answer.markdown(f"**More pictures that break the shortcut would help most.** {text.plain(gain)}")
else:
    answer.markdown("**No group is short of pictures.** You can still add some, check labels, or hand the model over.")

views = {"collect": "What to collect"} if wanted else {}
views |= {"pool": "Label new pictures", "check": "Labels to check", "hand": "Hand over"}
view, past = controls.segments("Show", "view", views, label_visibility="collapsed"), rounds.of(plan)
if view == "collect":
    collect(survey, outcome, wanted)
    st.caption("Put them in your folder, or give unlabelled ones under **Label new pictures**.")
elif view == "pool":
    labelling.pool(advice, work)
elif view == "check":
    labelling.check(advice, work)
elif past:
    handover.show([past[0].plain, past[0].cured])
else:
    pages.link("shortcuts", "Train a plain model and LaCIM first")

is_new = not work.is_applied(draft.options())
if view != "hand" and (work.log or is_new):
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Train again with my labels", type="primary", disabled=not is_new, on_click=train_again, args=(work,))
        st.button("Undo the last", disabled=not work.log, on_click=work.undo, icon=":material/undo:")
        st.caption(f"Pictures that you have decided on: {len(work.labels):,}. Your files are never changed.")
if len(past) > 1 and view != "hand":
    text.section("Before and now")
    rounds.side_by_side(past[1], past[0])
