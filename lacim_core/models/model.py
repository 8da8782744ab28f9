"""A trained method, with its recipe and its measured result."""

import os
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, Self, TypedDict, cast

import torch
from torch import Tensor

from lacim_core.config.recipe import Recipe
from lacim_core.data.record import Frozen
from lacim_core.data.samples import DataSpec, Prepared, Samples
from lacim_core.data.source import ContextSource, Source, Swappable
from lacim_core.errors import InputError, unknown
from lacim_core.methods import search as latent_search
from lacim_core.methods.base import Method
from lacim_core.methods.batching import chunk_size, in_chunks
from lacim_core.methods.latent import LatentMethod
from lacim_core.methods.options import SELECTION_RULES
from lacim_core.models import embedding, familiarity, stored
from lacim_core.models.inputs import numbered
from lacim_core.models.plan import Plan
from lacim_core.models.results import Result
from lacim_core.networks import backbones
from lacim_core.networks.folding import folded
from lacim_core.shortcuts import origins
from lacim_core.system.devices import choose_device
from lacim_core.system.storage import DATA_FILE
from lacim_core.system.transfer import layout

if TYPE_CHECKING:  # The one import that points up: a model draws the pages' figures, for notebooks.
    from lacim_core.reports.figures import Figure

_FAMILIAR = "familiar/"  # starts the names of `Familiarity`'s tensors in the weights file


class Prediction(TypedDict):
    file: str
    label: NotRequired[str]
    probabilities: NotRequired[dict[str, float]]
    values: NotRequired[dict[str, float]]  # for a continuous Y, in place of the two above
    warnings: list[str]
    unfamiliar: NotRequired[bool]  # present, and true, if the input is unlike the training data


@dataclass(frozen=True, eq=False)
class Model:
    """A trained model, from `train` or `load`. `result` holds what was measured of it, and `recipe` how it was made.

    It is read-only, and safe to share between threads. `predict` takes files and arrays. The other methods take
    batches of the tensors that `prepare` gives, shaped (N, *spec.shape). They take and give CPU tensors,
    whichever `device` does the work.

    >>> model = lacim.load("digits-lacim-d-learned")
    >>> model.spec.shape, model.spec.classes, model.result["shortcut"]["status"]
    ((3, 28, 28), ('0-4', '5-9'), 'found')
    """

    plan: Plan = field(repr=False)
    method: Method = field(repr=False)
    result: Result = field(default_factory=lambda: Result(), repr=False)
    familiar: familiarity.Familiarity | None = field(default=None, repr=False)
    record: bytes = field(default=b"", repr=False)  # of the user's files that it trained on: see `frozen`

    def __repr__(self) -> str:
        return f"<Model: {self.recipe.method} on {self.recipe.dataset}, seed {self.recipe.seed}>"

    @property
    def recipe(self) -> Recipe:
        return self.plan.recipe

    @property
    def source(self) -> Source:
        return self.plan.source

    @cached_property
    def frozen(self) -> Frozen | None:
        """Which of the user's files it trained on and held out. None if it kept no record of them."""
        return Frozen.from_bytes(self.record, f"the model's {DATA_FILE}") if self.record else None

    @property
    def context_source(self) -> ContextSource:
        if not isinstance(self.source, ContextSource):
            raise InputError(f"the {self.recipe.dataset} dataset has no context that can be changed in the input")
        return self.source

    @property
    def swappable(self) -> Swappable:
        if not isinstance(self.source, Swappable):
            raise InputError(f"the {self.recipe.dataset} dataset has no context that can be changed in the input")
        return self.source

    def swap_index(self, context: str) -> int:
        """The place of a name among the contexts that an input can be put in."""
        targets = self.source.swap_targets if isinstance(self.source, Swappable) else ()
        if context not in targets:
            raise unknown("context", context, targets)
        return targets.index(context)

    @property
    def spec(self) -> DataSpec:
        return self.method.spec

    @property
    def selection_rule(self) -> str:
        """How the checkpoint was chosen, in words."""
        return SELECTION_RULES[self.plan.method_options.selection]

    @property
    def has_latents(self) -> bool:
        """Whether it can encode, decode, swap and search."""
        return isinstance(self.method, LatentMethod)

    @property
    def has_learned_prior(self) -> bool:
        return self.plan.has_learned_prior

    @property
    def told_context(self) -> bool:
        """Whether training used each input's recorded context, which most methods never see."""
        return origins.is_told(self.spec, self.plan.method_options)

    @property
    def latent_method(self) -> LatentMethod:
        if not isinstance(self.method, LatentMethod):
            raise InputError(f"{self.recipe.method} has no S and Z, so it cannot search or swap: use a LaCIM model")
        return self.method

    @cached_property
    def backbone(self) -> backbones.Backbone | None:
        """Loaded on first use, so that a model's result can be read without it."""
        return self.plan.backbone(self.device, self.spec.backbone)

    @property
    def device(self) -> torch.device:
        """Where its weights are, and so where it computes."""
        return next(self.method.parameters()).device

    def to(self, device: str | torch.device) -> Self:
        """The same model on auto, cpu, cuda, cuda:N or mps. This one stays where it is.

        >>> model.to("cpu").device
        device(type='cpu')
        """
        device = choose_device(device) if isinstance(device, str) else device
        return self if device == self.device else replace(self, method=frozen(deepcopy(self.method).to(device)))

    def on(self, plan: Plan, spec: DataSpec) -> "Model":
        """The same weights, to be measured on other data of the same shape and classes."""
        method = copy(self.method)
        method.spec = replace(self.spec, contexts=spec.contexts)
        return replace(self, plan=plan, method=method)

    def embed(self, x: Tensor) -> Tensor:
        """Inputs as the networks see them: a backbone's features, or else as they are."""
        return embedding.features(self.backbone, x) if x.dim() > 2 and self.backbone else x

    def embedded(self, samples: Samples) -> Samples:
        """`embed` for a whole set, with the features kept on disk."""
        backbone = len(samples.shape) > 1 and self.backbone
        return embedding.embedded(backbone, samples, self.plan.data) if backbone else samples

    def differentiable(self, x: Tensor) -> Tensor:
        """`embed`, on the model's device and with a gradient back to the pixels."""
        return self.backbone(x.to(self.device)) if self.backbone else x.to(self.device)

    def differentiable_logits(self, x: Tensor) -> Tensor:
        """`logits` in one batch, with a gradient back to the pixels."""
        return self.method(self.differentiable(x)).cpu()

    def over(self, samples: Samples, function: Callable[[Tensor], Tensor]) -> Tensor:
        """Apply one of this model's methods to a set that may not fit in memory."""
        return self.embedded(samples).mapped(function)[0]

    def predict(self, inputs: Any, search: bool = False, context: str | None = None) -> list[Prediction]:
        """One row for each path, PIL image, array or tensor. `context` paints them all in it first.

        A row has `file`, `label`, `probabilities` and `warnings`. `search` answers by the paper's search.

        >>> model.predict([digit, digit], context="red")[0]["label"]
        '5-9'
        """
        return self.predict_prepared(
            [self.prepare(item, context, name) for name, item in numbered(inputs, self.spec)], search
        )

    def prepare(self, item: Any, context: str | None = None, name: str = "the input") -> Prepared:
        """One path, PIL image, array or tensor, as the model is given it. `name` is for messages.

        >>> model.prepare(digit, context="green").x.shape
        torch.Size([3, 28, 28])
        """
        index = None if context is None else self.swap_index(context)
        prepared = self.source.prepare(item, name, index)
        if prepared.x.shape != self.spec.shape:
            raise InputError(
                f"{prepared.name} is shaped {tuple(prepared.x.shape)}, and the model takes {self.spec.shape}"
            )
        return prepared

    def in_units(self, outputs: Tensor) -> Tensor:
        """(..., targets) standardised outputs, in the units of the `y` that was given to `Dataset.from_arrays`."""
        if not self.spec.target_units:
            return outputs
        mean, spread = torch.tensor(self.spec.target_units, dtype=torch.float64).T
        return outputs * spread + mean

    def predict_prepared(self, items: list[Prepared], search: bool = False) -> list[Prediction]:
        if not items:
            return []
        x = self.embed(torch.stack([item.x for item in items]))
        rows, classes = self.logits(x, search), self.spec.classes

        def answer(row: Tensor) -> dict[str, Any]:
            if not classes:
                return {"values": dict(zip(self.spec.targets, self.in_units(row).tolist(), strict=True))}
            probabilities = dict(zip(classes, row.softmax(0).tolist(), strict=True))
            return {"label": classes[int(row.argmax())], "probabilities": probabilities}

        def caveats(item: Prepared, strange: bool) -> dict[str, Any]:
            if strange:
                return {"warnings": [*item.warnings, familiarity.WARNING], "unfamiliar": True}
            return {"warnings": list(item.warnings)} | ({"unfamiliar": True} if item.doubtful else {})

        return [
            cast(Prediction, {"file": item.name, **answer(row), **caveats(item, strange)})
            for item, row, strange in zip(items, rows, self.unfamiliar(x).tolist(), strict=True)
        ]

    def describe(self, x: Tensor) -> Tensor:
        return self._run(lambda chunk: (familiarity.describe(self.method, chunk),), x)[0]

    def unfamiliar(self, x: Tensor) -> Tensor:
        """(N,) whether each input is unlike the training data. Models of digits and vectors do not check."""
        if self.familiar is None:
            return torch.zeros(len(x), dtype=torch.bool)
        return self.familiar.strangeness(self.describe(x)) > 1

    def logits(self, x: Tensor, search: bool = False) -> Tensor:
        """(N, *shape) prepared images to (N, classes), or to the means of a continuous Y.

        >>> model.logits(x).shape
        torch.Size([4, 2])
        """
        return self.search(x).logits[:, -1] if search else self._run(lambda chunk: (self.method(chunk),), x)[0]

    def features(self, x: Tensor) -> Tensor:
        """(N, *shape) to (N, s_dim): what the classifier sees, which is S or a plain classifier's last layer.

        >>> model.features(x).shape
        torch.Size([4, 16])
        """
        return self._run(lambda chunk: (self.method.features(chunk),), x)[0]

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(N, *shape) to S, (N, s_dim), and Z, (N, z_dim), by one pass of the encoder.

        >>> [tuple(part.shape) for part in model.encode(x)]
        [(4, 16), (4, 4)]
        """
        s, z = self._run(self.latent_method.encode, x)
        return s, z

    def decode(self, s: Tensor, z: Tensor) -> Tensor:
        """(N, s_dim) and (N, z_dim) to (N, *shape), or on a backbone to its features.

        >>> model.decode(*model.encode(x)).shape
        torch.Size([4, 3, 28, 28])
        """
        method = self.latent_method
        return self._run(lambda latent: (method.decoder(*method.split(latent)),), torch.cat([s, z], 1))[0]

    def swap(self, x: Tensor, donors: Tensor, keep_detail: bool = False) -> Tensor:
        """Decode each image's S with its donor's Z. `keep_detail` carries over what the two latents leave out of it.

        On a backbone, decoding gives features and not pixels. Both arguments and the result are (N, *shape).

        >>> swapped = model.swap(x, x.flip(0), keep_detail=True)
        >>> model.source.read_context(x).tolist(), model.source.read_context(swapped).tolist()
        ([0, 1, 0, 1], [1, 0, 1, 0])
        """
        (s, z), other_z = self.encode(x), self.encode(donors)[1]
        if not (keep_detail or self.latent_method.decoder.draws_little):
            return self.decode(s, other_z)
        return self.counterfactual(x, s, z, other_z)

    def counterfactual(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        """Inputs whose latents are `s` and `z`, as they would be with `other_z`."""
        with torch.no_grad():
            parts = (part.to(self.device) for part in (self.embed(x), s, z, other_z))
            return self.latent_method.decoder.counterfactual(*parts).cpu()

    def classify(self, s: Tensor, z: Tensor) -> Tensor:
        """(N, s_dim) and (N, z_dim) to (N, classes) logits."""
        return self._run(lambda latent: (self.latent_method.classify(latent),), torch.cat([s, z], 1))[0]

    def search(self, x: Tensor, steps: int = latent_search.STEPS) -> latent_search.Search:
        """The paper's prediction: tune S and Z for `steps` to redraw each of (N, *shape), and classify from S.

        It gives the final `latent`, and the `logits` and `nll` before the first step and after each.

        >>> model.search(x, steps=3).logits.shape
        torch.Size([4, 4, 2])
        """
        method = self.latent_method
        return self._searched(lambda chunk: latent_search.search(method, chunk, steps), x)

    def quick_search(self, x: Tensor, steps: int = latent_search.QUICK_STEPS) -> latent_search.Search:
        """Ten times faster than `search`, which follows the paper step for step. It keeps only the start and the end.

        >>> model.quick_search(x).logits.shape
        torch.Size([4, 2, 2])
        """
        method, decoder = self.latent_method, folded(self.latent_method.decoder)
        return self._searched(lambda chunk: latent_search.quick_search(method, decoder, chunk, steps), x, chunks=4)

    def _searched(
        self, search: Callable[[Tensor], latent_search.Search], x: Tensor, chunks: int = 1
    ) -> latent_search.Search:
        def run(chunk: Tensor) -> tuple[Tensor, ...]:
            found = search(chunk)
            return found.latent, found.logits, found.nll

        return latent_search.Search(*self._run(run, x, chunks))

    def _run(
        self, function: Callable[[Tensor], tuple[Tensor, ...]], rows: Tensor, chunks: int = 1
    ) -> tuple[Tensor, ...]:
        size = chunks * chunk_size(self.spec.network_shape, device := self.device)
        return in_chunks(lambda chunk: function(chunk.to(device)), self.embed(rows), size)

    def explain(self, picture: Any, label: str | None = None, how: str | None = None) -> "Figure":
        """A map of the evidence for the class `label`, or for the answer. `how` is as for `lacim explain --with`.

        >>> model.explain(digit, "5-9").data["values"].shape
        torch.Size([28, 28])
        """
        from lacim_core.reports import figures

        return figures.explained(self, picture, label, how)

    def swap_scene(self, picture: Any, scene: Any, mask: Any = None) -> "Figure":
        """A photo's subject in another's surroundings. `data` has the `picture`, and answers `before` and `after`.

        >>> swap = lacim.load("scenes-erm").swap_scene(pictures / "farm/cat/0.png", pictures / "farm/dog/0.png")
        >>> swap.data["picture"].size
        (64, 64)
        """
        from lacim_core.reports import figures

        return figures.scene_swap(self, picture, scene, mask)

    def scatter(self, data: str | os.PathLike[str] | None = None) -> "Figure":
        """S and Z of test inputs, marked by label and context. `data` is where the model's files are, if they moved.

        >>> model.scatter().data["z"].shape
        (600, 2)
        """
        from lacim_core.reports import figures

        return figures.own_scatter(self, Path(data) if data else None)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the weights, then `model.json`. A folder without that file holds no model.

        >>> model.save(folder / "mine")
        >>> lacim.load(folder / "mine")
        <Model: lacim-d on digits, seed 0>
        """
        tensors = {name: value.cpu() for name, value in self.method.state_dict().items()}
        tensors |= {_FAMILIAR + name: value for name, value in vars(self.familiar).items()} if self.familiar else {}
        stored.write(Path(folder), stored.Stored(self.plan, self.spec, self.result, tensors, self.record))

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """Load onto the CPU, wherever it was trained. `to` moves it."""
        found, method = stored.read(Path(folder))
        tensors = found.tensors
        try:
            own = {name.removeprefix(_FAMILIAR): tensors.pop(name) for name in [*tensors] if name.startswith(_FAMILIAR)}
            familiar = familiarity.Familiarity(**own) if own else None
            method.load_state_dict(tensors, assign=True)
        except (RuntimeError, TypeError) as error:
            raise stored.misfit(Path(folder)) from error
        for module in method.modules():  # What only training uses is not saved, and could not be moved while empty.
            for name, buffer in list(module.named_buffers(recurse=False)):
                if buffer.is_meta:
                    setattr(module, name, torch.zeros_like(buffer, device="cpu"))
        return cls(found.plan, frozen(method), found.result, familiar, found.record)


def channels_last(method: Method) -> Method:
    """The faster layout for 2D convolutions. Trained and loaded weights both take it, so their answers are equal."""
    for parameter in method.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.contiguous(memory_format=layout(parameter.device))
    return method


def frozen(method: Method) -> Method:
    return channels_last(method).requires_grad_(False).eval()
