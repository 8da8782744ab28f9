"""Guided lessons: guess, try, and then read why."""

import re
from functools import partial

import streamlit as st

from lacim_core.teaching import lessons
from lacim_core.teaching.course import Course
from ui.panels.data import deleting
from ui.panels.lessons import activities, challenge, training
from ui.shell import data, identity, state
from ui.widgets import controls, text


def standing(own: Course, name: str, choices: list[str]) -> str | None:
    """A guess that is no longer among the choices is asked again, unless the lesson is done."""
    guess = own.lessons.get(name, {}).get("guess")
    return guess if guess in choices or own.is_done(name) else None


def ask(course: Course, name: str, question: str, choices: list[str]) -> str | None:
    """The guess, once it is locked."""
    key = f"guess {name} {course.attempt}"

    def lock() -> None:
        now = Course.of(identity.owner())
        if standing(now, name, choices) is None and st.session_state.get(key):
            now.save(lessons=now.lessons | {name: {"guess": st.session_state[key]}})

    if guess := standing(course, name, choices):
        shown = list(dict.fromkeys([*choices, guess]))
        st.container(key="guess").radio(question, shown, shown.index(guess), horizontal=True, disabled=True)
        st.caption(f"You locked in: **{text.plain(guess)}**.")
        return guess
    picked = st.radio(question, choices, None, key=key, horizontal=True)
    st.button("Lock in my guess", type="primary", disabled=picked is None, on_click=lock)
    return None


def guided(course: Course, found: dict[str, lessons.Lesson], name: str) -> None:
    lesson, names = found[name], list(found)
    assert lesson.guess is not None
    models = lesson.safe_models if state.get("palette") == "safe" and lesson.safe_models else lesson.models
    if lesson.training and not (models := training.models(lesson.training)):
        return
    sides = data.sides([model for _, model in sorted(models.items())])
    results = {side.letter.lower(): side.model.result for side in sides}
    st.markdown(lessons.filled(lesson.intro, results))
    text.section("1. Guess")
    choices = lesson.guess.choices
    if (guess := ask(course, name, lessons.filled(lesson.guess.question, results), choices)) is None:
        return
    text.section("2. Try it")
    activities.show(lesson.steps, sides, results)
    text.section("3. Why")
    right, measured = choices[lesson.guess.answer(results)], lessons.filled(f"{{{lesson.guess.figure}}}", results)

    def explain() -> None:
        Course.of(identity.owner()).note(name, guess=guess, outcome=f"{right} ({measured})", right=guess == right)

    if not course.is_done(name):
        st.button("Explain it", type="primary", on_click=explain)
        return
    if course.lessons[name]["right"]:
        st.success(f"Your guess was right: **{guess}**. The measured figure is {measured}.")
    else:
        st.info(f"You guessed *{guess}*. The answer is **{right}**: the measured figure is {measured}.")
    st.markdown(lessons.filled(lesson.explanation, results))
    if later := names[names.index(name) + 1 :]:
        st.button(
            f"Next: {text.plain(found[later[0]].title)}",
            icon=":material/arrow_forward:",
            on_click=open_lesson,
            args=(later[0],),
        )


def open_lesson(name: str) -> None:
    state.clear_page()
    state.put(**dict.fromkeys(("image", "lasso", *state.FILTERS), ""), **{state.on_this_page("name"): name})


def begin_again(first: str) -> None:
    if (now := Course.of(identity.owner())).lessons:  # A second click finds nothing to begin again.
        now.save()  # It may have been read from an earlier release's file.
        deleting.remove_files([now.path], f"Attempt {now.attempt} at the course", "course")
        now.save(attempt=now.attempt + 1, lessons={})
    open_lesson(first)


def hand_in(course: Course, found: dict[str, lessons.Lesson]) -> None:
    """There is no download while the name is being edited, since it could leave before the new name arrives."""

    def named() -> None:
        Course.of(identity.owner()).save(student=st.session_state["student's name"].strip())
        st.session_state["naming"] = False

    st.markdown("One page with your name, each guess and each outcome. Send it to your teacher.")
    if not course.student or st.session_state.get("naming"):
        with st.form("name", border=False):
            st.text_input("Your name", course.student, 80, "student's name")
            st.form_submit_button("Use this name", on_click=named)
    else:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"Your name is **{text.plain(course.student)}**.")
            st.button("Change it", on_click=st.session_state.update, kwargs={"naming": True})
        file = "-".join(["lacim-lessons", *re.findall(r"[^\W_]+", course.student)]) + ".html"
        page = course.hand_in(found)
        st.download_button("Download my hand-in", page, file, "text/html", type="primary", on_click="ignore")
    help = "This attempt goes to the bin. The hand-in counts your attempts."
    begin = partial(begin_again, next(iter(found)))
    st.button("Begin the course again", type="tertiary", on_click=begin, help=help, disabled=not course.lessons)


(found, problems), course = lessons.listed(), Course.of(identity.owner())
names = list(found)
name = next(name for name in (state.get(state.on_this_page("name")), *names) if name in found)
numbers, done = lessons.numbers(names), sum(map(course.is_done, names))
titles = {own: f"Lesson {numbers[own]}: {found[own].title}{' ✓' if course.is_done(own) else ''}" for own in names}
with st.sidebar:
    controls.palette()
    for problem in problems:
        st.warning(text.plain(problem))
with st.container(horizontal=True, vertical_alignment="center", key="course"):
    listing = state.bound(state.on_this_page("name"), name, str(done), open_lesson)
    st.selectbox("Lesson", names, format_func=titles.__getitem__, label_visibility="collapsed", **listing)
    st.progress(done / len(names), f"You have done {done} of {len(names)}.", width=220)
    with st.popover("Hand in", icon=":material/assignment_turned_in:"):
        hand_in(course, found)
state.put(**{state.on_this_page("name"): name})
deleting.show("course")
st.title(text.plain(found[name].title), anchor=False)
if found[name].challenge:
    challenge.show(found[name], name)
else:
    guided(course, found, name)
