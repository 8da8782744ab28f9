"""The one input that every page looks at, and the gallery that it is chosen from."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import streamlit as st
import torch
from PIL import Image
from torch import Tensor

from lacim_core.analysis import gallery
from lacim_core.analysis.pictures import to_image
from lacim_core.data.pixels import as_tensor
from lacim_core.data.priors import usual_context
from lacim_core.data.samples import Prepared, Samples
from lacim_core.domains.brains.brains import Brains, phantom_name
from lacim_core.errors import InputError
from lacim_core.models.model import Model
from lacim_core.readers.images import read_picture
from lacim_core.workspace import album
from ui.shell import contexts, data, identity, locations, state
from ui.shell.data import Side
from ui.widgets import pictures

AS_IT_IS = "As it is"
_JUDGED_VALUES = 5_000_000  # of a built-in test set, whose inputs must first be drawn
_THUMBNAIL = 72
_kept: "WeakKeyDictionary[Model, dict[Any, Any]]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Gallery:
    """Model A's test inputs. `rows` are those that are listed: all of the user's own, and enough of the others."""

    sides: Sequence[Side]
    everything: Samples
    rows: Samples

    @classmethod
    def of(cls, sides: Sequence[Side]) -> "Gallery":
        model = sides[0].model
        everything, each = data.test_set(model), len(model.spec.contexts) if model.source.crossed else 1
        most = (
            len(everything)
            if model.source.own_data
            else max(_JUDGED_VALUES // math.prod(model.spec.shape), 200 if model.spec.is_image else 60)
        )
        return cls(sides, everything, everything[: most - most % each])

    @property
    def model(self) -> Model:
        return self.sides[0].model

    @cached_property
    def answers(self) -> list[gallery.Answers]:
        return [
            self._once(side.model, "answers", partial(gallery.Answers.of, side.model, self.rows)) for side in self.sides
        ]

    def flips(self) -> Tensor:
        """For any of the models."""
        if self.model.source.crossed:
            return torch.stack([gallery.flips(self.model, answers) for answers in self.answers]).any(0)
        tried = torch.tensor(contexts.of(self.sides).sample())
        return torch.zeros(len(self.rows), dtype=torch.bool).index_put((tried,), contexts.flips(self.sides).any(0))

    def breaks_shortcut(self) -> Tensor:
        spec = self.model.spec
        assert self.rows.context is not None
        if not self.model.source.own_data:
            return self.rows.context != usual_context(self.rows.y, len(spec.contexts))
        usual = gallery.commonest_contexts(data.trained_on(self.model).train, len(spec.classes), len(spec.contexts))
        return self.rows.context != usual[self.rows.y]

    @cached_property
    def files(self) -> list[Any]:
        """Of each row, if the data is the user's own."""
        inventory = data.trained_on(self.model).inventory if self.model.source.own_data else None
        return self._once(self.model, "files", lambda: inventory.of(self.everything) if inventory else [])

    @cached_property
    def keys(self) -> list[str]:
        """How an address names each row. A user's file goes by its content, since another model may exclude some."""

        def found() -> list[str]:
            seen: Counter[str] = Counter()
            named = []
            for file in self.files:
                named.append(f"f{file.code}{f'-{seen[file.code]}' if seen[file.code] else ''}")
                seen[file.code] += 1
            return named or list(map(str, range(len(self.everything))))

        return self._once(self.model, "keys", found)

    def row(self, key: str) -> int | None:
        """Of a key, or of a row's number."""
        if key.isdecimal() and len(key) < 10:
            return int(key) % len(self.everything)
        return self._once(self.model, "rows", lambda: {own: row for row, own in enumerate(self.keys)}).get(key)

    def telling_first(self) -> Tensor:
        """Where the models differ. A model on its own opens on those that it gets right."""
        if len(self.sides) > 1:
            return gallery.telling_first(self.answers)
        return (~self.answers[0].right).argsort(stable=True)

    @property
    def environments(self) -> dict[str, Tensor]:
        """Which rows came from each, if the test set spans several."""

        def found() -> dict[str, Tensor]:
            names = [file.environment for file in self.files[: len(self.rows)]]
            return {name: torch.tensor([own == name for own in names]) for name in sorted(set(names) - {""})}

        return own if len(own := self._once(self.model, "environments", found)) > 1 else {}

    def name(self, row: int) -> str:
        if isinstance(self.model.source, Brains) and not self.files:
            return phantom_name(int(self.everything.x[row])).capitalize()
        if not self.files:
            return f"Test {self.model.source.input_word} {row}"
        hidden = getattr(self.model.source, "names_identify", False)
        return f"Scan {self.files[row].code}" if hidden else self.files[row].name

    def thumbnail(self, row: int) -> str:
        """As a data URL."""
        known = self._once(self.model, "thumbnails", dict)
        if row not in known:
            known[row] = small(self.everything[[row]].loaded().x[0])
        return known[row]

    def _once(self, model: Model, what: str, make: Callable[[], Any]) -> Any:
        """Shared by all visitors, for as long as the model is loaded and its test set is the same."""
        kept = _kept.setdefault(model, {})
        if kept.get(what, [None])[0] is not self.everything:
            with locations.progress_shown():
                kept[what] = self.everything, make()
        return kept[what][1]


@dataclass(frozen=True, eq=False)
class Selected:
    key: str  # as the address has it: one of the gallery's keys, or an upload's
    name: str
    given: Prepared
    mask_file: Path | None  # where a correction of its mask is kept
    index: int | None = None
    label: int | None = None
    context: int | None = None
    true_mask: Tensor | None = None
    upload: album.Kept | None = field(default=None, repr=False)

    @property
    def x(self) -> Tensor:
        return self.given.x

    def painted(self) -> Image.Image | None:
        """The user's correction of its mask."""
        return read_picture(self.mask_file).image.convert("L") if self.mask_file and self.mask_file.exists() else None

    @property
    def mask(self) -> Tensor | None:
        return self.true_mask if (own := self.painted()) is None else as_tensor(own, self.x.shape[-1])[0] > 0.5


def small(x: Tensor) -> str:
    (image := to_image(x)).thumbnail((_THUMBNAIL, _THUMBNAIL))
    return pictures.data_url(image)


def album_of(model: Model) -> str:
    """Each set of the user's files has uploads of its own, which follow it if it is moved."""
    if not (model.source.own_data and (where := model.plan.data)):
        return ""
    held = locations.holding(model.plan)
    return held.name if held else where.name


def uploads(model: Model) -> dict[str, album.Kept]:
    held = album.listed(identity.owner(), model.recipe.dataset, album_of(model)) if model.spec.is_image else []
    return {kept.key: kept for kept in held}


def paint(model: Model) -> str | None:
    """The colour that was chosen for the user's own digits, if any."""
    if not model.source.can("handwriting") or (chosen := state.get("paint")) == AS_IT_IS:
        return None
    return chosen if chosen in model.spec.contexts else model.spec.contexts[0]


@lru_cache(1100)
def prepared(model: Model, kept: album.Kept, context: str | None) -> Prepared:
    return model.prepare(kept.picture(model.spec.shape[-1] if model.source.own_data else None), context)


def of_upload(model: Model) -> Selected | None:
    if (kept := uploads(model).get(state.get("image"))) is None:
        return None
    try:
        return Selected(kept.key, kept.name, prepared(model, kept, paint(model)), kept.folder / "mask.png", upload=kept)
    except InputError:
        return None


def selected(shown: Gallery) -> Selected:
    """With none chosen, one on which the models differ."""
    if own := of_upload(shown.model):
        return own
    if (row := shown.row(key := state.get("image"))) is None:
        if key.startswith("f"):
            st.toast(f"The selected {shown.model.source.input_word} is not in model A's test set, so another is shown.")
        row = int(shown.telling_first()[0])
    state.put(image=shown.keys[row])
    return of_row(shown, row)


def of_row(shown: Gallery, row: int) -> Selected:
    loaded, name = shown.everything[[row]].loaded(), shown.name(row)
    code = shown.files[row].code if shown.files else hashlib.sha256(loaded.x.numpy().tobytes()).hexdigest()[:16]
    context = None if loaded.context is None else int(loaded.context[0])
    mask = None if loaded.mask is None else loaded.mask[0]
    return Selected(
        shown.keys[row],
        name,
        Prepared(loaded.x[0], name),
        _mask_file(shown.model, code),
        row,
        int(loaded.y[0]),
        context,
        mask,
    )


def _mask_file(model: Model, code: str) -> Path:
    """With the user's data if it is theirs, so that they go and come back with it."""
    held = locations.holding(model.plan) if model.source.own_data else None
    return held.masks / f"{code}.png" if held else album.mask_file(identity.owner(), model.recipe.dataset, code)
