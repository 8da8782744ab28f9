"""Change the context, in the pixels or in Z, and see what follows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lacim_core.analysis.metrics import score
from lacim_core.data.samples import Samples
from lacim_core.data.source import ContextSource
from lacim_core.methods.latent import AttributeMethod
from lacim_core.models.model import Model

INTERVENED_GROUP = 30  # images of each pair of label and context in the paper's Table 8


def in_every_context(model: Model, x: Tensor, mask: Tensor | None = None) -> Tensor:
    """One (*shape) input to (contexts, *shape), by the pixel swap."""
    count = len(model.swappable.swap_targets)
    return model.swappable.recontext(
        x.expand(count, *x.shape), torch.arange(count), None if mask is None else mask.expand(count, *mask.shape)
    )


def flip_rate(model: Model, samples: Samples) -> dict[str, Any]:
    """How often the prediction changes when only the context does, over every other context."""
    assert samples.context is not None
    count, before = len(model.spec.contexts), model.logits(samples.x).argmax(1)
    flips = [
        model.logits(model.context_source.recontext(samples.x, (samples.context + shift) % count)).argmax(1) != before
        for shift in range(1, count)
    ]
    return _flips(flips, samples)


def paired_flip_rate(model: Model, samples: Samples) -> dict[str, Any]:
    """`flip_rate` for rows that already show each subject in every context, one after the other."""
    answers = model.logits(samples.x).argmax(1).view(-1, len(model.spec.contexts))
    return _flips([(answers != answers.roll(shift, 1)).flatten() for shift in range(1, answers.shape[1])], samples)


def intervened_set(test: Samples) -> Samples:
    """The set of the paper's Table 8: each class put in each context, equally often, with no subject used twice."""
    assert test.context is not None
    count, rows = int(test.context.max()) + 1, []
    for label in test.y.unique():
        subjects = (test.y == label).nonzero().view(-1, count)
        rows += [subjects[context::count, context][:INTERVENED_GROUP] for context in range(count)]
    chosen = test[torch.cat(rows)]
    return replace(chosen, weight=torch.ones(len(chosen)))


def nearest(model: Model, decoded: Tensor, among: Tensor) -> Tensor:
    """For each decoded input, the row of `among` that is closest to it."""
    return torch.cdist(decoded.flatten(1), model.embed(among).flatten(1)).argmin(1)


def distinct_nearest(decoded: Tensor, among: Tensor, subject: Tensor) -> list[int]:
    """For each row of features in turn, the nearest of `among` whose subject is not yet taken, while any is left."""
    taken = torch.zeros(len(among), dtype=torch.bool)
    rows = []
    for distances in torch.cdist(decoded, among):
        taken &= ~taken.all()
        rows.append(int(distances.masked_fill(taken, torch.inf).argmin()))
        taken |= subject == subject[rows[-1]]
    return rows


def contexts_shown(model: Model, decoded: Tensor, known: Samples) -> Tensor:
    """By the dataset's own rule if it has one for these, else the context of the nearest of the `known` rows."""
    if isinstance(model.source, ContextSource) and not model.spec.features:
        return model.source.read_context(decoded)
    assert known.context is not None
    return known.context[nearest(model, decoded, known.x)]


def _flips(flips: list[Tensor], samples: Samples) -> dict[str, Any]:
    measured = score(torch.stack(flips).double().mean(0), samples, weighted=False)
    return {"flip_rate": measured["accuracy"], "flip_interval": measured["interval"]}


def donors(samples: Samples) -> Tensor:
    """For each row, a fixed random row that shows another context."""
    assert samples.context is not None
    generator, chosen = torch.Generator().manual_seed(0), torch.empty_like(samples.y)
    for context in samples.context.unique():
        own, others = samples.context == context, (samples.context != context).nonzero()[:, 0]
        chosen[own] = others[torch.randint(len(others), (int(own.sum()),), generator=generator)]
    return chosen


def swap_scores(model: Model, samples: Samples) -> dict[str, float]:
    """How often a latent swap shows the donor's context, and how often the model still reads the same label in it."""
    assert samples.context is not None
    donor, (s, z) = donors(samples), model.encode(samples.x)
    swapped = model.decode(s, z[donor])
    return {
        "swap_takes_context": float(
            (contexts_shown(model, swapped, samples) == samples.context[donor]).double().mean()
        ),
        "swap_keeps_label": float(
            (model.logits(swapped).argmax(1) == model.logits(samples.x).argmax(1)).double().mean()
        ),
    }


def swap_grid(model: Model, rows: Tensor, columns: Tensor) -> Tensor:
    """(R, C, *shape): S from the row's image, Z from the column's."""
    s, z = model.encode(rows)[0], model.encode(columns)[1]
    return model.decode(s.repeat_interleave(len(z), 0), z.repeat(len(s), 1)).unflatten(0, (len(s), len(z)))


def slide(
    model: Model, start: Tensor, end: Tensor, latent: str, positions: Tensor, keep_detail: bool = False
) -> tuple[Tensor, Tensor]:
    """Move "s" or "z" from one image's value to another's and hold the other. Gives images and p(y|s) at each.

    `keep_detail` carries along what the latents leave out, as in `Model.swap`."""
    (first, last), (own, other) = model.encode(torch.stack([start, end]))
    along, held = positions[:, None], torch.zeros(len(positions), 1)
    s, z = first.lerp(last, along if latent == "s" else held), own.lerp(other, along if latent == "z" else held)
    images = model.decode(s, z)
    if keep_detail and latent == "z":
        images = model.counterfactual(model.embed(start[None]).expand_as(images), s, own.expand_as(z), z)
    elif keep_detail:
        sharp = torch.cat([model.embed(start[None]), model.swap(end[None], start[None], keep_detail=True)])
        detail = sharp - model.decode(torch.stack([first, last]), z[:1].expand(2, -1))
        images = images + detail[0].lerp(detail[1], positions.view(-1, *[1] * (images.dim() - 1)))
    images = images.clamp(0, 1) if keep_detail and images.dim() > 2 else images
    return images, model.classify(s, z).softmax(1)


def as_z_moves(models: Sequence[Model], decoder: Model, x: Tensor, path: Tensor) -> list[Tensor | None]:
    """Each model's (steps, classes) probabilities for one input's features, had its Z been each of (steps, z_dim).

    A model that reads other features than the `decoder` gives has none.
    """
    features = decoder.embed(x[None])
    s, z = (own.expand(len(path), -1) for own in decoder.encode(features))
    moved = decoder.counterfactual(features.expand(len(path), -1), s, z, path)
    alike = [own.backbone and decoder.backbone and own.backbone.identity == decoder.backbone.identity for own in models]
    return [model.logits(moved).softmax(1) if same else None for model, same in zip(models, alike, strict=True)]


def sample_prior(model: Model, ds: list[float], count: int, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Images from p(s,z|d_s), and p(y|s) of each. One seed is one set of draws, so only d_s moves them."""
    method = model.method
    assert isinstance(method, AttributeMethod)
    prior = method.prior(torch.tensor([ds], device=model.device))
    noise = torch.randn(count, prior.loc.shape[1], generator=torch.Generator().manual_seed(seed)).to(model.device)
    contexts = getattr(method, "typical_means", torch.zeros_like(prior.loc))  # An anchor adds each context's mean.
    s, z = method.split((prior.loc + contexts[torch.arange(count) % len(contexts)] + prior.scale * noise).cpu())
    return model.decode(s, z), model.classify(s, z).softmax(1)
