"""Accuracy by group as an SVG file, whose text stays text."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

_COLOURS = ("#c24e00", "#0072b2")


def groups_svg(labels: Sequence[str], scores: Mapping[str, Sequence[Mapping[str, Any]]]) -> bytes:
    """A bar with its interval for each of the `labels` and each model. They run across, so no name is broken."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6 + 0.07 * max(map(len, labels)), 1.2 + 0.5 * len(labels)), layout="constrained")
    panel = figure.subplots()
    for index, (name, own) in enumerate(scores.items()):
        known = [(place, score) for place, score in enumerate(own) if score["count"]]
        places, values = [place + 0.38 * index - 0.19 for place, _ in known], [100 * s["accuracy"] for _, s in known]
        errors = [[abs(100 * (s["interval"][end] - s["accuracy"])) for _, s in known] for end in (0, 1)]
        panel.barh(places, values, 0.36, xerr=errors, color=_COLOURS[index % 2], label=name, ecolor="#444444")
    panel.set_yticks(range(len(labels)), labels, parse_math=False)
    panel.set(xlim=(0, 100), ylim=(len(labels) - 0.5, -0.5), xlabel="Accuracy (%), with 95% intervals")
    panel.spines[["top", "right"]].set_visible(False)
    for words in figure.legend(loc="outside upper center", ncols=2, frameon=False).get_texts():
        words.set_parse_math(False)
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(action="ignore"):  # of letters the font lacks
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()
