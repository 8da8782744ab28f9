"""The present path's steps in the sidebar, and the next one above the page."""

import streamlit as st

from ui.shell import pages, state

# Streamlit adds to the history each time the address changes. Here only another page or lesson does, so that Back
# takes one press.
_ONE_ENTRY_A_PAGE = """<script>
history.addEntry ??= history.pushState;
history.pushState = (kept, title, address) => {
  const [from, to] = [location.href, address].map((own) => new URL(own, location.href));
  const [was, is] = [from, to].map((own) => own.searchParams.get("lessons.name"));
  const moved = from.pathname !== to.pathname || (was && is && was !== is);
  history[moved ? "addEntry" : "replaceState"](kept, title, address);
};
</script>"""


def keep_history_short() -> None:
    st.html(_ONE_ENTRY_A_PAGE, unsafe_allow_javascript=True)


def draw() -> None:
    dataset, here = state.get("dataset"), pages.named(st.session_state["page"])
    path, steps = pages.path_of(dataset), pages.steps(dataset)
    advanced = [page for page in pages.serving(dataset) if page.script in path.advanced]
    with st.sidebar.container(key="menu", gap=None):
        pages.link("start", "Start")
        st.markdown(f"**{path.title}**")
        for number, page in enumerate(steps, 1):
            hint = path.steps[page.script]
            label = f"{page.title} :gray[· {hint}]" if hint else page.title
            st.page_link(pages.path(page.script), label=label, icon=f":material/counter_{number}:")
        with st.expander("Advanced", here in advanced, type="compact"):
            for page in advanced:
                pages.link(page.script, page.title)
    _next_step(path, steps, here)


def _next_step(path: pages.Path, steps: list[pages.Page], here: pages.Page) -> None:
    with st.container(key="step", horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        if here not in steps:
            return
        done = steps.index(here) + 1
        st.caption(f"{path.title}: step {done} of {len(steps)}", width="content")
        if here.script == "shortcuts" and not (state.get("a") or state.get("trained")):
            st.caption("Next: train the two models, with the button below", width="content")
            return
        for page in steps[done : done + 1]:
            label = ", ".join(filter(None, (f"Next: {page.title}", path.steps[page.script])))
            st.page_link(pages.path(page.script), label=label, icon=":material/arrow_forward:", icon_position="right")
