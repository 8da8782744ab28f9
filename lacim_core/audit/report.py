"""An audit's findings, as JSON and as one page of HTML that needs no other file."""

import base64
import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from lacim_core.analysis import saliency
from lacim_core.analysis.metrics import balanced
from lacim_core.analysis.pictures import to_image
from lacim_core.analysis.report import in_words
from lacim_core.data.statistics import mean_interval, wilson
from lacim_core.errors import InputError
from lacim_core.models.held_out import own_dataset
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.system.storage import write_bytes

_MOST_GROUPS = 30
_SHOWN_SIDE = 112
_STYLE = """
.lacim-audit {font-size: 15px; line-height: 1.5; color: #1f2430; max-width: 1020px}
.lacim-audit h2 {font-size: 1.35em; margin: 1.3em 0 .2em; padding: 0}
.lacim-audit h3 {font-size: 1.05em; margin: 1em 0 .2em; padding: 0}
.lacim-audit table {border-collapse: collapse}
.lacim-audit td, .lacim-audit th {text-align: left; padding: 3px 22px 3px 0; border: 0}
.lacim-audit tr {border-bottom: 1px solid #e4e0d6}
.lacim-audit figure {display: inline-block; vertical-align: top; width: 112px; margin: 0 8px 6px 0; font-size: 13px}
.lacim-audit figure img {width: 112px; border-radius: 4px; display: block}
.lacim-audit figcaption, .lacim-audit code {overflow-wrap: anywhere}
.lacim-audit .quiet {color: #5b6070; margin: .2em 0 .6em}
"""


@dataclass(frozen=True)
class Sheet:
    images: list[Tensor]
    captions: list[str]

    def html(self) -> str:
        figures = []
        for x, caption in zip(self.images, self.captions, strict=True):
            image, buffer = to_image(x, _SHOWN_SIDE), io.BytesIO()
            image.thumbnail((2 * _SHOWN_SIDE, 2 * _SHOWN_SIDE))
            image.save(buffer, "JPEG", quality=88)
            source = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
            words = escape(caption)
            figures.append(f'<figure><img alt="{words}" src="{source}"><figcaption>{words}</figcaption></figure>')
        return "".join(figures)


@dataclass(frozen=True, repr=False)
class Report:
    found: dict[str, Any]
    sheets: list[Sheet]  # one for each slice
    wrong: dict[str, bool]  # by each picture's name
    next_step: Plan  # LaCIM on the same pictures
    changed: dict[str, Sheet] = field(default_factory=dict)
    maps: Sheet | None = None

    def __repr__(self) -> str:
        return f"<Audit of {self.found['classifier']}: {in_words(self.found)}, {len(self.sheets)} failing slices>"

    def to_json(self) -> dict[str, Any]:
        return self.found

    def beside(self, model: Model) -> dict[str, dict[str, Any]]:
        """Both balanced accuracies, on those of a model's test pictures that the audited classifier answered."""
        dataset = own_dataset(model)
        assert dataset.inventory is not None
        names = [file.name for file in dataset.inventory.of(dataset.test)]
        test = dataset.test[[row for row, name in enumerate(names) if name in self.wrong]]
        if not len(test):
            raise InputError("the audited classifier answered for none of this model's test pictures")
        theirs = ~np.array([self.wrong[name] for name in names if name in self.wrong])
        ours, y = (model.over(test, model.logits).argmax(1) == test.y).numpy(), test.y.numpy()

        def score(hits: np.ndarray) -> dict[str, Any]:
            return balanced_score(hits, y) | {"count": len(y)}

        return {"audited": score(theirs), "trained": score(ours)}

    def sections(self) -> str:
        """The findings, as a part of a page."""
        found = self.found
        parts = [
            f"<p>It is right on <b>{in_words(found)}</b> of {found['count']:,} pictures. Its balanced accuracy, the "
            f"mean over the classes, is {in_words(balanced(found))}. Ranges are 95% intervals.</p>",
            *map(_quiet, found["notes"]),
            self._slices(),
            self._groups(),
            self._probes(),
        ]
        return f'<style>{_STYLE}</style><div class="lacim-audit">{"".join(parts)}</div>'

    def html(self) -> str:
        title = escape(f"Audit of {self.found['classifier']}")
        step = "Train LaCIM-d with the learned confounder on the same pictures. The app's Audit page does so too."
        command = self.next_step.command().replace(str(self.next_step.data), Path(str(self.next_step.data)).name)
        return (
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
            f'<body style="margin:2em;font-family:system-ui,sans-serif">'
            f'<h1>{title}</h1>{self.sections()}<div class="lacim-audit">'
            f"<h2>The next step</h2>{_quiet(step)}<code>{escape(command)}</code></div></body></html>"
        )

    def _repr_html_(self) -> str:
        return self.sections()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page."""
        write_bytes(Path(path), self.html().encode(errors="replace"))

    def _slices(self) -> str:
        parts = ["<h2>Slices that fail</h2>"]
        if not self.found["slices_tested"]:
            return parts[0] + _quiet("They could not be looked for. The notes above say why.")
        if not self.sheets:
            return parts[0] + _quiet(
                "None: within each class, its errors gather on similar pictures no more than chance would."
            )
        parts.append(
            _quiet(
                "Similar pictures of one class on which it errs more than chance allows, found with no column. "
                "Under each is its answer."
            )
        )
        for about, sheet in zip(self.found["slices"], self.sheets, strict=True):
            words = f"{in_words(about)} right, against {about['rest_accuracy']:.0%} for the class outside its slices."
            if mostly := about["mostly"]:
                words += f" {mostly['share']:.0%} of them have {mostly['by']} = {mostly['value']}."
            parts += [f"<h3>{escape(about['label'])}: {about['count']:,} pictures</h3>", _quiet(words), sheet.html()]
        return "".join(parts)

    def _groups(self) -> str:
        groups = self.found["groups"]
        if not groups:
            rows = [(row["label"], in_words(row), f"{row['count']:,}") for row in self.found["classes"][:_MOST_GROUPS]]
            return (
                "<h2>By class</h2>"
                + _quiet("The data records no other column.")
                + _table(("Class", "Accuracy", "Pictures"), rows)
            )
        lines = [(g["label"], g["by"], g["value"], in_words(g), f"{g['count']:,}") for g in groups[:_MOST_GROUPS]]
        words = f"The worst {len(lines)} of {len(groups):,}." if len(groups) > len(lines) else "The worst first."
        words += " A small group can be low by chance."
        heading = "Class", "Column", "Value", "Accuracy", "Pictures"
        return f"<h2>By class and recorded column</h2>{_quiet(words)}{_table(heading, lines)}"

    def _probes(self) -> str:
        if self.maps is None:
            return ""
        changes, explainer = self.found["changes"], saliency.EXPLAINERS[self.found["saliency"]]
        rows = [(row["change"].capitalize(), in_words({**row, "accuracy": row["survives"]})) for row in changes]
        key = "Orange raises it and blue lowers it." if explainer.signed else "Brighter is stronger."
        return "".join(
            [
                "<h2>Changes that keep the subject</h2>",
                _quiet(
                    f"On {changes[0]['count']} pictures. If an answer does not survive, it leaned on what was changed, "
                    "which for some tasks is right. The new scene uses a proposed mask, which knows animals best."
                ),
                _table(("Change", "Answers that survive"), rows),
                f"<p>{''.join(sheet.html() for sheet in self.changed.values())}</p>",
                "<h2>Where it looks</h2>",
                _quiet(f"{explainer.title}, on its errors first. {explainer.reading} {key}"),
                self.maps.html(),
            ]
        )


def balanced_score(hits: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """The mean over the classes in (N,) `y` of the share of `hits`."""
    shares = []
    for own in (y == label for label in np.unique(y)):
        low, high = wilson(share := float(hits[own].mean()), int(own.sum()))
        shares.append((share, low, high))
    return {"accuracy": float(np.mean([share for share, _, _ in shares])), "interval": mean_interval(shares)}


def _quiet(words: str) -> str:
    return f'<p class="quiet">{escape(words)}</p>'


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{line(heading, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"
