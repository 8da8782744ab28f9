"""The pages' pictures, for the command line, reports and notebooks."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from lacim_core.analysis import latents, pictures, predictions, saliency, slides
from lacim_core.analysis.contexts import Contexts
from lacim_core.analysis.scenes import Cutout
from lacim_core.data.samples import Prepared
from lacim_core.errors import InputError, unknown
from lacim_core.models import held_out
from lacim_core.models.model import Model
from lacim_core.readers.images import as_picture
from lacim_core.system.storage import write_bytes

_SMALL_SIDE, _POINTS = 280, 600


@dataclass(frozen=True, eq=False)
class Figure:
    """A picture that shows itself in a notebook. `data` holds the numbers behind it."""

    png: bytes = field(repr=False)
    data: dict[str, Any] = field(repr=False)

    def _repr_png_(self) -> bytes:
        return self.png

    def save(self, path: str | os.PathLike[str]) -> None:
        if Path(path).suffix.lower() != ".png":
            raise InputError(f"{path}: the name must end in .png")
        write_bytes(Path(path), self.png)


def class_index(model: Model, name: str | None) -> int | None:
    if name is not None and name not in model.spec.classes:
        raise unknown("class", name, model.spec.classes)
    return None if name is None else model.spec.classes.index(name)


def map_image(model: Model, item: Any, given: Prepared, explanation: saliency.Explanation) -> Image.Image:
    """A photo's at its own size, with its scale. `item` is the picture before it was prepared."""
    if model.source.can("scenes"):
        return pictures.with_scale(pictures.over_photo(as_picture(item, given.name).image, explanation), explanation)
    return pictures.to_image(pictures.overlay(given.x, explanation), _SMALL_SIDE)


def explained(model: Model, item: Any, label: str | None, how: str | None) -> Figure:
    given, how = model.prepare(item), how or saliency.usual_method(model)
    found = saliency.explain(model, given.x, how, label=class_index(model, label))
    data = {"values": found.values, "scale": pictures.scale_of(found), "explains": found.of, "with": how}
    return Figure(pictures.png_bytes(map_image(model, item, given, found)), data)


def scene_swap(model: Model, item: Any, scene: Any, mask: Any = None) -> Figure:
    if not model.source.can("scenes"):
        raise InputError(f"a scene swap is for models of photos, and this is one of {model.recipe.dataset}")
    subject = Cutout.of(item, painted=None if mask is None else as_picture(mask, "the mask").image)
    moved = subject.into((donor := Cutout.of(scene)).scene())
    before, after = model.predict([item, moved])
    cuts = {"the subject": subject, "the other picture's subject": donor}
    doubts = [f"the mask of {name} may be wrong: {own.mask.doubt}" for name, own in cuts.items() if own.mask.doubt]
    said = [predictions.describe(row) for row in (before, after)]
    row = [(subject.picture, f"As it is\n{said[0]}"), (donor.picture, "The scene"), (moved, f"Swapped\n{said[1]}")]
    data = {"picture": moved, "mask": subject.mask.image, "before": before, "after": after, "warnings": doubts}
    return Figure(slides.grid_png([row], model.plan.title, "; ".join(doubts)), data)


def own_scatter(model: Model, data: Path | None) -> Figure:
    return scatter(model, Contexts.of([model], held_out.own_dataset(model, data)))


def scatter(model: Model, contexts: Contexts) -> Figure:
    if len(rows := contexts.dataset.test[:_POINTS]) < 4 or not model.spec.classes:
        raise InputError("a scatter plot takes classes, and at least 4 test inputs")
    values = {"s": model.over(rows, model.features)}
    values |= {"z": model.over(rows, lambda x: model.encode(x)[1])} if model.has_latents else {}
    points, titles = {space: latents.project(own, "PCA") for space, own in values.items()}, latents.panel_titles(model)
    k = None if contexts.test is None else contexts.test[:_POINTS]
    png = slides.scatter_png(
        {titles[space]: own for space, own in points.items()}, rows.y, model.spec.classes, k, contexts.names
    )
    named = {
        "labels": [model.spec.classes[y] for y in rows.y],
        "contexts": k if k is None else [contexts.names[i] for i in k],
    }
    return Figure(png, points | named)
