"""An audit's findings, as JSON and as one page of HTML that needs no other file."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from lacim_core.analysis import saliency
from lacim_core.analysis.metrics import balanced, with_interval
from lacim_core.analysis.pictures import to_image
from lacim_core.analysis.report import forecast_in_words
from lacim_core.errors import InputError
from lacim_core.models.held_out import own_dataset
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.reports import render
from lacim_core.reports.shortcuts import group_rows
from lacim_core.shortcuts.forecast import balanced_accuracy
from lacim_core.system.storage import write_bytes

_MOST_GROUPS = 30
_SHOWN_SIDE = 112
_LEANS_BELOW = 0.8  # the share of answers that survive a change
_MAY_HAVE_TRAINED = (
    "These pictures are not marked as held out, so it may have trained on them. If it did, every figure here is too "
    "high: audit it on pictures that it has not seen."
)


@dataclass(frozen=True)
class Gallery:
    images: list[Tensor]
    captions: list[str]

    def __iter__(self) -> Iterator[tuple[Image.Image, str]]:
        for x, caption in zip(self.images, self.captions, strict=True):
            (image := to_image(x, _SHOWN_SIDE)).thumbnail((2 * _SHOWN_SIDE, 2 * _SHOWN_SIDE))
            yield image, caption


@dataclass(frozen=True, repr=False)
class Report:
    found: dict[str, Any]
    slices: list[Gallery]  # one for each that was found
    wrong: dict[str, bool]  # by the name of each picture that was scored
    next_step: Plan  # LaCIM on the same pictures
    changed: dict[str, Gallery] = field(default_factory=dict)
    maps: Gallery | None = None

    def __repr__(self) -> str:
        return f"<Audit of {self.found['classifier']}: {with_interval(self.found)}, {len(self.slices)} failing slices>"

    def to_json(self) -> dict[str, Any]:
        return {"conclusion": conclusion(self.found)} | self.found

    def beside(self, model: Model) -> dict[str, dict[str, Any]]:
        """Both balanced accuracies, on those of a model's test pictures that the audit scored."""
        dataset = own_dataset(model)
        assert dataset.inventory is not None
        names = [file.name for file in dataset.inventory.of(dataset.test)]
        if not (rows := [row for row, name in enumerate(names) if name in self.wrong]):
            raise InputError(
                f"{self.found['classifier']} was audited on none of the {len(names):,} pictures that this model held "
                f"out, such as {names[0]}, so the two cannot be compared: audit its answers for those too"
            )
        test = dataset.test[rows]
        hits = {
            "audited": torch.tensor([not self.wrong[names[row]] for row in rows]),
            "trained": model.over(test, model.logits).argmax(1) == test.y,
        }
        return {who: balanced_accuracy(own, test) | {"count": len(rows)} for who, own in hits.items()}

    def sections(self) -> str:
        """The findings, as a part of a page."""
        return self._rendered("audit.html")

    def html(self) -> str:
        command = self.next_step.command().replace(str(self.next_step.data), Path(str(self.next_step.data)).name)
        return self._rendered("audit_page.html", title=f"Audit of {self.found['classifier']}", command=command)

    def _repr_html_(self) -> str:
        return self.sections()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page."""
        write_bytes(Path(path), self.html().encode(errors="replace"))

    def _rendered(self, template: str, **values: str) -> str:
        found = self.to_json()
        keys = ("label", "by", "value") if found["groups"] else ("label",)
        groups = (found["groups"] or found["classes"])[:_MOST_GROUPS]
        return render(
            template,
            report=self,
            found=found,
            balanced=balanced(found),
            rows=[[*(row[key] for key in keys), with_interval(row), f"{row['count']:,}"] for row in groups],
            shortcut_rows=group_rows([found["forecast"]]) if found["forecast"] else [],
            changes=[
                [row["change"].capitalize(), with_interval({**row, "accuracy": row["survives"]})]
                for row in found.get("changes", ())
            ],
            explainer=saliency.EXPLAINERS.get(found.get("saliency", "")),
            with_interval=with_interval,
            **values,
        )


def conclusion(found: dict[str, Any]) -> str:
    """What to expect of it, how often it is right, where it is clearly worse than that, and what it leans on."""
    which = f"{found['split']} pictures" if found["split"] != "all" else "pictures"
    words = [f"{found['classifier']} is right on {with_interval(found)} of {found['count']:,} {which}."]
    weak = [group for group in (*found["groups"], *found["classes"]) if group["interval"][1] < found["accuracy"]]
    if weak:
        worst = min(weak, key=lambda group: group["interval"][1])
        where = f" where {worst['by']} is {worst['value']}" if "by" in worst else ""
        words.append(f"It is weakest on {worst['label']}{where}: {worst['accuracy']:.0%} of {worst['count']:,}.")
    for first in found["slices"][:1]:
        words.append(
            f"It fails on a slice of {first['count']:,} similar pictures of {first['label']}, with "
            f"{first['accuracy']:.0%} right against {first['rest_accuracy']:.0%} for the rest of that class."
        )
    if not weak and not found["slices"]:
        kinds = "class, recorded group or slice" if found["slices_tested"] else "class or recorded group"
        words.append(f"No {kinds} is clearly worse than that.")
    least = min(found.get("changes", ()), key=lambda row: row["survives"], default=None)
    if least and least["survives"] < _LEANS_BELOW:
        words.append(
            f"One change to the pictures, {least['change']}, alters {1 - least['survives']:.0%} of its answers."
        )
    doubt = [_MAY_HAVE_TRAINED] if found["may_have_trained"] else []
    if not found["forecast"]:
        return " ".join([*words, *doubt])
    return " ".join([f"Expect a balanced accuracy of {forecast_in_words(found['forecast'])}.", *doubt, *words])
