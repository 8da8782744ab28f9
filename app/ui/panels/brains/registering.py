"""Register a cohort in the background, and review the fits."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import streamlit as st
from PIL import Image

from lacim_core.data.reading import listed_codes
from lacim_core.domains.brains.maps import planes
from lacim_core.domains.brains.mri import Mri
from lacim_core.domains.brains.registration.registration import Registered
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.system import progress
from ui.shell import draft
from ui.widgets import pictures, text

_ON_A_SHEET = 18


@dataclass
class _Job:
    thread: threading.Thread | None = None
    told: tuple[str, int, int] = ("Registering scans", 0, 1)


_jobs: dict[object, _Job] = {}


def wait_for(plan: Plan) -> None:
    """The work goes on if the page is left, and each scan is kept as it is done, so a restart loses none."""
    source = plan.source
    assert isinstance(source, Mri)

    def register(job: _Job) -> None:
        with suppress(InputError), progress.listening(lambda *told: setattr(job, "told", told)):
            source.study(plan.data)  # The page meets any error again, and shows it.

    job = _jobs.setdefault(plan.data, _Job())
    if not (job.thread and job.thread.is_alive()):
        job.thread = threading.Thread(target=register, args=(job,), daemon=True)
        job.thread.start()
    bar = st.empty()
    while job.thread.is_alive():
        share, words = text.tally(*job.told)
        bar.progress(share, f"{words}. You can leave this page: it goes on.")
        job.thread.join(0.5)
    bar.empty()


def review(
    plan: Plan, scans: Sequence[Mapping[str, Any]], registered: Callable[[Mapping[str, Any]], Registered]
) -> None:
    text.section(
        "Registration",
        "Each scan was fitted to a template. These are cuts through the hippocampus, worst fit first: exclude any "
        "whose orange outline does not lie on the brain's own. Quality is the "
        "correlation with the template, which atrophy lowers too. A scan is flagged only if the tissue that it has is "
        "out of place, or if it is truncated.",
    )
    excluded = listed_codes(plan.source.options.exclude)
    ordered = sorted(scans, key=lambda scan: (not scan["flags"], scan["quality"], scan["code"]))

    def switch(code: str) -> None:
        now = listed_codes(draft.plan().source.options.exclude)
        draft.change({"exclude": ",".join(sorted(now - {code} if code in excluded else now | {code}))})

    sheets = (len(ordered) - 1) // _ON_A_SHEET + 1
    sheet = st.number_input(f"Sheet, of {sheets}", 1, sheets, width=150) if sheets > 1 else 1
    with st.container(horizontal=True, gap="small"):
        for place, scan in enumerate(ordered[(sheet - 1) * _ON_A_SHEET :][:_ON_A_SHEET]):
            with st.container(width=146, gap="xxsmall"):
                out, words = scan["code"] in excluded, f"{_who(scan)}\nquality {scan['quality']:.2f}"
                picture = planes.through_hippocampus(registered(scan).values / 255)
                shown = Image.blend(picture, Image.new("RGB", picture.size, "white"), 0.6) if out else picture
                pictures.strip([shown], [words + (", flagged" if scan["flags"] else "")], 146, [bool(scan["flags"])])
                help = text.sentence("; ".join(scan["flags"] + scan["notes"]) or f"its code is {scan['code']}")
                st.checkbox(
                    "Exclude",
                    out,
                    key=f"exclude {place} {scan['code']} {out}",
                    on_change=switch,
                    args=(scan["code"],),
                    help=help,
                )
    if gone := [_who(scan) for scan in ordered if scan["code"] in excluded]:
        st.markdown(f"**Excluded:** {text.plain('; '.join(gone))}")
    with text.fold("One scan in three planes"):
        row = st.selectbox(
            "Scan", range(len(ordered)), format_func=lambda row: f"{_who(ordered[row])} ({ordered[row]['code']})"
        )
        pictures.strip([planes.with_outline(registered(ordered[row]).values / 255)], [""], 720)


def _who(scan: Mapping[str, Any]) -> str:
    return f"{scan['subject']} {scan['visit'] or scan['date'] or ''}".strip()
