"""The model as a program meets it: one that can also draw the pages' pictures."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lacim_core.analysis.contexts import Contexts
from lacim_core.models import catalog, held_out, model
from lacim_core.reports import figures
from lacim_core.reports.figures import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Model(model.Model):
    __doc__ = model.Model.__doc__

    def explain(self, picture: Any, label: str | None = None, how: str | None = None) -> Figure:
        """A map of the evidence for the class `label`, or for the answer. `how` is as for `lacim explain --with`.

        >>> model.explain(digit, "5-9").data["values"].shape
        torch.Size([28, 28])
        """
        return figures.explained(self, picture, label, how)

    def swap_scene(self, picture: Any, scene: Any, mask: Any = None) -> Figure:
        """A photo's subject in another's surroundings. `data` has the `picture`, and answers `before` and `after`.

        >>> swap = lacim.load("scenes-erm").swap_scene(pictures / "farm/cat/0.png", pictures / "farm/dog/0.png")
        >>> swap.data["picture"].size
        (64, 64)
        """
        return figures.scene_swap(self, picture, scene, mask)

    def scatter(self, data: str | os.PathLike[str] | None = None) -> Figure:
        """S and Z of test inputs, marked by label and context. `data` is where the model's files are, if they moved.

        >>> model.scatter().data["z"].shape
        (600, 2)
        """
        return figures.scatter(self, Contexts.of([self], held_out.own_dataset(self, Path(data) if data else None)))


def load(model: str | os.PathLike[str], device: str = "cpu") -> Model:
    """Load a model from a folder, from the zip file that the app gives, or by a name that `lacim models` lists.

    `device` is auto, cpu, cuda, cuda:N or mps.

    >>> lacim.load("digits-erm")
    <Model: erm on digits, seed 0>
    """
    return Model.open(catalog.locate(model)).to(device)
