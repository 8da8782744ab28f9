"""Guided lessons: guess, try, and then read why."""

import re

import streamlit as st

from lacim_core.teaching import lessons
from lacim_core.teaching.course import Course
from ui.panels.lessons import activities, challenge
from ui.shell import data, identity, state
from ui.widgets import text


def guided(lesson: lessons.Lesson) -> None:
    assert lesson.guess is not None
    sides = data.sides([model for _, model in sorted(lesson.models.items())])
    results = {side.letter.lower(): side.model.result for side in sides}
    st.markdown(lessons.filled(lesson.intro, results))
    text.section("1. Guess")
    choices, slot = lesson.guess.choices, state.on_this_page("guess")
    linked = choices[int(state.get(slot))] if state.get(slot) in map(str, range(len(choices))) else None
    guess = kept if (kept := course.lessons.get(name, {}).get("guess")) in choices else linked
    binding = state.bound(slot, guess, name)

    def lock() -> None:
        Course.of(identity.owner()).note(name, guess=(chosen := st.session_state[binding["key"]]))
        state.put(**{slot: choices.index(chosen)})

    question = lessons.filled(lesson.guess.question, results)
    binding["on_change"] = lock
    st.container(key="guess").radio(question, choices, horizontal=True, disabled=guess is not None, **binding)
    if guess is None:
        st.caption("Your first choice stands.")
        return
    text.section("2. Try it")
    activities.show(lesson.steps, sides, results)
    text.section("3. Why")
    right, measured = choices[lesson.guess.answer(results)], lessons.filled(f"{{{lesson.guess.figure}}}", results)

    def explain() -> None:
        Course.of(identity.owner()).note(name, guess=guess, outcome=f"{right} ({measured})", right=guess == right)
        state.put(**{state.on_this_page("explain"): "yes"})

    if not state.get(state.on_this_page("explain")) and not course.is_done(name):
        st.button("Explain it", type="primary", on_click=explain)
        return
    if guess == right:
        st.success(f"Your guess was right: **{right}**. The measured figure is {measured}.")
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
    state.put(**dict.fromkeys(("image", *state.FILTERS), ""), **{state.on_this_page("name"): name})


def begin_again() -> None:
    course.save(attempt=course.attempt + 1, lessons={})
    open_lesson(names[0])


def hand_in() -> None:
    st.markdown("One page with your name, each guess and each outcome. Send it to your teacher.")
    key = "student's name"
    st.text_input(
        "Your name", course.student, 80, key, on_change=lambda: course.save(student=st.session_state[key].strip())
    )
    file = "-".join(["lacim-lessons", *re.findall(r"[^\W_]+", course.student)]) + ".html"
    st.download_button(
        "Download my hand-in", course.hand_in(found), file, "text/html", disabled=not course.student, on_click="ignore"
    )
    st.button("Begin the course again", type="tertiary", on_click=begin_again, help="The hand-in counts your attempts.")


(found, problems), course = lessons.listed(), Course.of(identity.owner())
names = list(found)
name = next(name for name in (state.get(state.on_this_page("name")), *names) if name in found)
titles = {
    own: f"{number}\\. {text.plain(found[own].title)}{' ✓' if course.is_done(own) else ''}"
    for number, own in enumerate(names, 1)
}
with st.sidebar:
    listing = state.bound(state.on_this_page("name"), name, str(sum(map(course.is_done, names))))
    listing["on_change"] = lambda: open_lesson(st.session_state[listing["key"]])
    st.radio("Lesson", names, format_func=titles.__getitem__, **listing)
    for problem in problems:
        st.warning(text.plain(problem))
with st.container(horizontal=True, vertical_alignment="center"):
    done = sum(map(course.is_done, names))
    st.progress(done / len(names), f"Lesson {names.index(name) + 1} of {len(names)}. You have done {done}.")
    with st.popover("Hand in", icon=":material/assignment_turned_in:"):
        hand_in()
st.title(text.plain(found[name].title), anchor=False)
if found[name].challenge:
    challenge.show(found[name], name)
else:
    guided(found[name])
