"""Guided lessons: guess, try, and then read why."""

import streamlit as st

from lacim_core.serving import lessons
from ui.panels import activities, challenge
from ui.shell import data, state
from ui.widgets import text


def guided(lesson: lessons.Lesson) -> None:
    assert lesson.guess is not None
    sides = tuple(
        data.Side(letter.upper(), model, data.model(model)) for letter, model in sorted(lesson.models.items())
    )
    results = {side.letter.lower(): side.model.result for side in sides}
    st.markdown(lessons.filled(lesson.intro, results))
    text.section("1. Guess")
    choices, slot = lesson.guess.choices, state.on_this_page("guess")
    guess = choices[int(state.get(slot))] if state.get(slot) in map(str, range(len(choices))) else None
    binding = state.bound(slot, guess, name)
    binding["on_change"] = lambda: state.put(**{slot: choices.index(st.session_state[binding["key"]])})
    st.radio(lessons.filled(lesson.guess.question, results), choices, horizontal=True, **binding)
    if guess is None:
        return
    text.section("2. Try it")
    activities.show(lesson.steps, sides, results)
    text.section("3. Why")
    if not state.get(state.on_this_page("explain")):
        st.button("Explain it", type="primary", on_click=lambda: state.put(**{state.on_this_page("explain"): "yes"}))
        return
    right, measured = choices[lesson.guess.answer(results)], lessons.filled(f"{{{lesson.guess.figure}}}", results)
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
    state.put(image=0, **{state.on_this_page("name"): name})


found, problems = lessons.listed()
names = list(found)
name = next(name for name in (state.get(state.on_this_page("name")), *names) if name in found)
with st.sidebar:
    listing = state.bound(state.on_this_page("name"), name)
    listing["on_change"] = lambda: open_lesson(st.session_state[listing["key"]])
    st.radio("Lesson", names, format_func=lambda name: text.plain(found[name].title), **listing)
    for problem in problems:
        st.warning(text.plain(problem))
st.title(text.plain(found[name].title), anchor=False)
if found[name].challenge:
    challenge.show(found[name])
else:
    guided(found[name])
