"""One run as it trains: progress, losses, validation scores, latents and reconstructions."""

from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import Any

import streamlit as st

from lacim_core.analysis.metrics import FEWEST_IN_A_GROUP, with_interval
from lacim_core.config.recipe import Recipe
from lacim_core.data.record import Frozen
from lacim_core.errors import InputError
from lacim_core.jobs import queue, worker
from lacim_core.models import export, naming
from lacim_core.models.plan import Plan
from lacim_core.readers.text import readable
from lacim_core.system.spreadsheets import as_csv
from lacim_core.system.storage import is_whole
from lacim_core.teaching import classroom
from lacim_core.training.run import PREVIEW_FILE, Run, State
from lacim_core.workspace import bin
from ui.panels.compare import cards
from ui.panels.data import deleting
from ui.panels.train import finding
from ui.shell import advice, data, draft, identity, locations, pages, sidebar, trouble
from ui.shell import state as address
from ui.widgets import charts, controls, frames, pictures, sketch, text

_starting = Lock()  # A second click's script starts while the first one's is still running.


def start(recipes: list[Recipe], compared: bool = True) -> list[Run]:
    """Queue all of them or none. One that is already under way, or whose result is at hand, is not started again.

    If they are to be `compared`, they become the sidebar's models as they finish.
    """
    plans, owner = [Plan.of(recipe) for recipe in recipes], identity.owner()
    for plan in plans:
        classroom.check(plan.recipe)
    wanted = {plan.recipe: plan for plan in plans}
    with _starting:
        begun: dict[Recipe, Run] = {}
        for run in identity.runs():
            with suppress(InputError):
                same = wanted.get(data.planned(run.recipe).recipe)
                if same and same.recipe not in begun and (run.state.active or _stands_for(run, same)):
                    begun[same.recipe] = run
        if new := [recipe for recipe in wanted if recipe not in begun]:
            queue.check_share(owner, len(new))
        begun |= {recipe: worker.submit(recipe, owner) for recipe in new}
    runs = [begun[plan.recipe] for plan in plans]
    if compared:
        address.put(run="", trained=",".join(run.name for run in runs))
        st.session_state.pop("taken up", None)
    return runs


def keep_warm() -> None:
    """For a page that can start runs on the draft, so that they begin at once."""
    plan = draft.plan()
    worker.keep_warm(for_files=plan.source.own_data or plan.data is not None)


def _stands_for(run: Run, plan: Plan) -> bool:
    """Whether training its recipe again would give the same model."""
    if not (run.finished and is_whole(run.folder)):
        return False
    if not plan.source.own_data:
        return queue.is_repeatable(plan.recipe)
    kept = data.model(run.name).frozen
    with locations.progress_shown():
        return kept is not None and kept.digest == Frozen.of(plan.dataset()).digest


def under_way() -> list[Run]:
    """The runs that were last started together, while any is still training. The address names them."""
    names = address.get("trained").split(",") if address.get("trained") else []
    own = {run.name: run for run in identity.runs()} if names else {}
    runs = [own[name] for name in names if name in own]
    return runs if any(run.state.active for run in runs) else []


def watch(
    runs: list[Run], draw: Callable[[], None], status: Callable[[Run], object] = lambda run: run.state.active
) -> None:
    """Call `draw`, and again every few seconds while any of the runs is training.

    When one is deleted or its `status` changes, the whole page is drawn again. That starts or stops the polling, and
    lets the sidebar list what has finished.
    """

    def statuses() -> list[object]:
        return [(run.folder.exists(), status(run)) for run in runs]

    before, training = statuses(), any(run.state.active for run in runs)
    # Each redrawing costs a laptop's browser a quarter of a second, which the run then lacks.
    seconds = 3 if classroom.is_on() else 2

    @st.fragment(run_every=seconds if training else None)
    def poll() -> None:
        worker.wake()
        if training:
            address.polled()
        if statuses() != before:
            st.rerun()
        with trouble.shown():  # A fragment runs outside the page's own handler.
            draw()

    poll()


def follow() -> None:
    """A bar for each run that is `under_way`."""
    if runs := under_way():
        watch(runs, lambda: _bars(runs))
    catch_up()


def catch_up() -> None:
    """If the last of those runs has ended since the sidebar was drawn, no poll is left to draw the page again."""
    if address.get("trained") and not under_way():
        st.rerun()


def _bars(runs: list[Run]) -> None:
    shown = runs if len(runs) < 3 else [run for run in runs if run.state.active][:2]
    with st.container(border=True, horizontal=True, key="training"):
        for run in shown:
            share, words = bar(run)
            title = text.plain(naming.title(data.planned(run.recipe)))
            st.progress(share, f"**{'Training ' if run.state.active else ''}{title}.** {words}")


def resume(run: Run) -> None:
    try:
        worker.resume(run)
    except InputError as error:
        st.toast(text.sentence(str(error)))


def show(run: Run, label: str = "") -> None:
    plan, state, history = data.planned(run.recipe), run.state, run.history
    st.markdown(f"**{text.plain(label := label or naming.title(plan))}**: {state}")
    if state.active:
        st.progress(*_progress(run, state, history, plan.method_options.steps))
        if test := run.early_test:
            st.success(f"{_score(plan, test)} The other measures are still being taken.")
        elif test := run.provisional:
            st.info(f"**Provisional**, at step {test['step']:,} and on part of the test set. {_score(plan, test)}")
    elif state is State.FINISHED:
        model = data.model(run.name)
        peeked = f" Checkpoint: {model.selection_rule}." if plan.method_options.selection == "oracle" else ""
        reused = " The same recipe had been trained before, so its result was reused." if run.reused else ""
        st.success(f"{_score(plan, model.result['test'])}{peeked} Trained in {model.result['seconds']:.0f} s.{reused}")
    elif state is State.FAILED:
        st.error(text.plain(advice.in_words(run.error)))
    _buttons(run, state, label)
    if state.active and (frame := run.frame):
        frames.show(frame)
    with st.container() if state.active else st.expander("Curves and details"):
        if state is State.FINISHED:
            finding.notice(model.result)
            finding.rules(model)
        if history:
            _charts(history, plan.method_options.steps)
        if (preview := run.folder / PREVIEW_FILE).exists():
            st.html(pictures.tag(preview.read_bytes(), 640, "Validation images above their reconstructions"))
            st.caption("Validation images, and below each the model's redrawing of it from S and Z.")
    if not plan.data or (plan.data.exists() and not classroom.is_on()):  # A student has no use for a server's path.
        st.expander("As a command").code(readable(plan.command()), language=None, wrap_lines=True)


def _score(plan: Plan, test: dict[str, Any]) -> str:
    return f"Test{', balanced' if plan.by_balance else ''}: {with_interval(cards.measured(plan, test))}."


def bar(run: Run) -> tuple[float, str]:
    """The value and the words of its progress bar."""
    if not run.state.active:
        return float(run.finished), run.state.capitalize()
    return _progress(run, run.state, run.history, data.planned(run.recipe).method_options.steps)


def _progress(run: Run, state: State, history: list[dict[str, Any]], steps: int) -> tuple[float, str]:
    step = history[-1]["step"] if history else 0
    if state is State.QUEUED:
        words = f"Waiting: number {[*queue.waiting(), run].index(run) + 1} in the queue"
    elif state is State.STOPPING:
        words = "Stopping…"
    elif preparing := run.preparing:
        return text.tally(*preparing)
    elif not history:
        words = "Starting…"
    elif step == steps:
        words = "Measuring on the test set…"
    else:
        # Recent speed, since some methods' early steps are cheaper.
        earlier = history[-4] if len(history) > 3 else {"step": 0, "seconds": 0}
        left = (history[-1]["seconds"] - earlier["seconds"]) / (step - earlier["step"]) * (steps - step)
        return text.tally("Step", step, steps, left)
    return step / steps, words


def _buttons(run: Run, state: State, label: str) -> None:
    """Each key names the run, so that a click can never reach another that has just taken its place."""
    with st.container(horizontal=True):
        if state.active:
            st.button(
                "Cancel",
                icon=":material/stop:",
                on_click=run.cancel,
                key=f"cancel {run.name}",
                disabled=state is State.STOPPING,
            )
            return
        if state is not State.FINISHED:
            st.button("Resume", icon=":material/play_arrow:", on_click=resume, args=(run,), key=f"resume {run.name}")
        elif st.button("Open in Compare", type="primary", icon=":material/leaderboard:", key=f"open {run.name}"):
            sidebar.compare_with_baseline(run.name)
            st.switch_page(pages.path("compare"))
        controls.download(f"Download {text.plain(label[:40])}", run.archive, f"{run.name}.zip")
        if state is State.FINISHED:
            _exports(run)
        delete_button(run, label)


def delete_button(run: Run, label: str) -> None:
    words = f"This deletes **{text.plain(label)}** ({text.plain(run.name)}), with its model."
    deleting.button("Delete", "Delete this run", run.name, words, lambda: bin.put_run(run, identity.owner(), label))


def _exports(run: Run) -> None:
    """A file is made in the script, and not as it is downloaded, where a refusal could not be shown."""
    model = data.model(run.name)

    def table() -> bytes:
        locations.check_present(model.plan.data)
        return as_csv(export.table_of(model))

    with st.popover("Export", icon=":material/ios_share:", key=f"export {run.name}"):
        for label, file, make in (
            ("The network, as ONNX", f"{run.name}.onnx", lambda: export.as_onnx(model)),
            ("Answers, S and Z, as CSV", f"{run.name}.csv", table),
        ):
            if st.button(label, key=f"make {file}"):
                st.session_state.pop("exported", None)
                with trouble.shown(), st.spinner("Making it…"), locations.progress_shown():
                    st.session_state["exported"] = file, make()
            if (made := st.session_state.get("exported")) and made[0] == file:
                controls.download("Save the file", made[1], file, type="primary")
        st.caption(f"The network takes {model.source.preparation}.")


def _worst_in_words(report: dict[str, Any]) -> str:
    """Runs of earlier releases did not record which it was."""
    if not (worst := report.get("worst")):
        return f"Lowest score: {report['worst-group']:.2f}"
    kind = "group" if "context" in worst else "class" if "label" in worst else "environment"
    name = " in ".join(worst[key] for key in ("label", "context", "name") if key in worst)
    return f"Worst {kind} ({name[:40]}, of {worst['count']:,}): {report['worst-group']:.2f}"


def _charts(history: list[dict[str, Any]], steps: int) -> None:
    def lines(part: str, shape: str) -> list[sketch.Line]:
        return [
            sketch.Line(
                f"{name}: {last:{shape}}",
                [(row["step"], row[part][name]) for row in history if name in row[part]],
                **charts.stroke(index),
            )
            for index, (name, last) in enumerate(history[-1][part].items())
        ]

    (left, right), across = st.columns(2), sketch.linear("Step", [steps])
    with left:
        losses = lines("losses", ".3g")
        sketch.show(across, sketch.logarithmic("Loss", [y for own in losses for _, y in own.points]), losses, 170)
        st.caption(
            "The weighted terms that training minimises together. Lower is better; the log scale hides any below 0."
        )
    with right:
        worst = [(row["step"], row["worst-group"]) for row in history]
        scores = [*lines("environments", ".2f"), sketch.Line(_worst_in_words(history[-1]), worst, charts.GREY, width=3)]
        up = sketch.linear("Validation score", [1, *(y for own in scores for _, y in own.points)])
        sketch.show(across, up, scores, 170)
        st.caption(
            "Accuracy (or R²) on held-out inputs. A shortcut lifts every environment and leaves the worst behind. "
            f"Groups of fewer than {FEWEST_IN_A_GROUP} are passed over while there is a larger one."
        )
