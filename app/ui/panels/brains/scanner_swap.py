"""The same head on another scanner, with each model's answer."""

from collections.abc import Sequence

import streamlit as st
import torch
from streamlit.delta_generator import DeltaGenerator

from lacim_core.domains.brains.maps import scanner_check
from lacim_core.domains.brains.maps.backdrop import Backdrop
from ui.components import viewer
from ui.panels.brains import atlases
from ui.panels.explore import answers
from ui.shell.data import Side
from ui.shell.selection import Gallery, Selected
from ui.widgets import controls, text


def show(sides: Sequence[Side], shown: Gallery, chosen: Selected, answer: DeltaGenerator) -> None:
    each = (scanner_check.swaps(side.model, chosen.x, shown.everything) for side in reversed(sides))
    if not (swaps := next(filter(None, each), [])):
        answer.markdown("No two scanners could be told apart in these scans, so there is no scanner swap to show.")
        return
    titles = {str(index): text.plain(swap.other) for index, swap in enumerate(swaps)}
    swap = swaps[int(controls.choice("Put this head on", "scanner", titles)) if len(swaps) > 1 else 0]
    both = torch.stack([chosen.x, swap.x])
    kept = [f"{text.plain(side.short)} {'keeps' if _keeps(side, both) else '**changes**'} its answer" for side in sides]
    answer.markdown(
        f"This head is from **{text.plain(swap.own)}**. Shown as **{text.plain(swap.other)}** would see it, "
        f"{text.listed(kept)}."
    )
    st.markdown(f"Against {text.plain(swap.own)}, the picture of {text.plain(swap.other)} {swap.differs}.")
    answers.in_every_context(sides, both, [swap.own, swap.other], chosen.label)
    change = (swap.x - chosen.x)[0].numpy()
    if abs(change).max() >= 1 / 255:  # The viewer would stretch less over its whole scale.
        text.section("What the swap changed", "Orange is brighter on the other scanner, and blue is darker.")
        layer = viewer.Layer(f"From {swap.own} to {swap.other}", change)
        viewer.show(Backdrop.of_cube(chosen.x[0].numpy()), [layer], atlases.current(), ("darker", "brighter"))


def _keeps(side: Side, both: torch.Tensor) -> bool:
    return len(side.model.logits(both).argmax(1).unique()) == 1
