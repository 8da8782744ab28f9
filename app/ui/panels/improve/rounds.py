"""The models of one folder before and after its pictures changed."""

from dataclasses import dataclass

import streamlit as st

from lacim_core.analysis import comparison
from lacim_core.models.plan import Plan
from lacim_core.reports import shortcuts
from ui.panels.compare import report, verdict
from ui.shell import data
from ui.shell.data import Side


@dataclass(frozen=True)
class Round:
    plain: Side
    cured: Side

    @property
    def size(self) -> int:
        return len(self.cured.model.frozen.digests) if self.cured.model.frozen else 0


def of(plan: Plan) -> list[Round]:
    """The newest pair for each state of the data, the newest first."""
    pairs: dict[str, dict[bool, str]] = {}
    for name, choice in data.choices(plan.recipe.dataset)[0].items():
        own, held = choice.plan, (choice.plan.recipe.options.get(key) for key in ("test_fold", "test_environment"))
        is_usual = (own.recipe.method, own.anchor != "none") in zip(plan.source.opening, (False, True), strict=True)
        same_test = list(held) == [plan.recipe.options.get(key) for key in ("test_fold", "test_environment")]
        if own.data == plan.data and is_usual and same_test and choice.files:
            pairs.setdefault(choice.files, {}).setdefault(own.anchor != "none", name)
    return [Round(*data.sides([own[False], own[True]])) for own in pairs.values() if len(own) == 2]


def side_by_side(before: Round, now: Round) -> None:
    for column, (title, own) in zip(st.columns(2, border=True), {"Before": before, "Now": now}.items(), strict=True):
        with column:
            st.markdown(f"**{title}**, with {own.size:,} pictures")
            if not (forecasts := verdict.forecasts_of([own.plain, own.cured])):
                st.caption("No shortcut was known, so there is no forecast.")
                continue
            for situation, plain, cured in shortcuts.forecast_rows(
                forecasts, comparison.inputs_of(own.plain.model.plan)
            ):
                st.markdown(f"{situation}  \nPlain model: {plain}  \nLaCIM: {cured}")
            st.caption(f"The rarest group has {min(group['count'] for group in forecasts[1]['groups']):,} pictures.")
    st.caption(
        "Scores on pictures like yours may fall as you add exceptions, since your pictures are then harder. "
        "The report sets the old LaCIM against the new on pictures that neither trained on."
    )
    report.button([before.cured, now.cured], "Report on the old model against the new")
