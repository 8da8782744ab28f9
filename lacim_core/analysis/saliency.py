"""Which pixels an answer rests on, by Captum's attribution methods."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.data.samples import Samples
from lacim_core.errors import InputError, unknown
from lacim_core.models.model import Model
from lacim_core.networks import surroundings
from lacim_core.networks.describing import PARTS, Backbone, Patches
from lacim_core.networks.features import PartsEncoder

Score = Callable[[Tensor], Tensor]  # (N, *shape) to (N,)
TARGETS = ("prediction", "s", "z")
PATCHES = "patches"


def gradient(score: Score, x: Tensor) -> Tensor:
    """The size of the gradient (Simonyan et al. 2013). Like the others: (C, *sides) to (*sides)."""
    from captum.attr import Saliency

    return Saliency(score).attribute(x[None].clone().requires_grad_())[0].amax(0)


def smoothgrad(score: Score, x: Tensor, draws: int = 32, noise: float = 0.1) -> Tensor:
    """The gradient's size, averaged over noisy copies (Smilkov et al. 2017)."""
    from captum.attr import Saliency

    # Captum's NoiseTunnel draws from the global generator, and so would give another map on each call.
    noisy = x + noise * torch.randn(draws, *x.shape, generator=torch.Generator().manual_seed(0))
    maps = [Saliency(score).attribute(part.requires_grad_()) for part in noisy.split(_at_once(x))]
    return torch.cat(maps).mean(0).amax(0)


def integrated_gradients(score: Score, x: Tensor) -> Tensor:
    """Each pixel's signed share of the change in score from a black image (Sundararajan et al. 2017)."""
    from captum.attr import IntegratedGradients

    return IntegratedGradients(score).attribute(x[None], n_steps=48, internal_batch_size=_at_once(x))[0].sum(0).float()


def grad_cam(score: Score, x: Tensor, layer: nn.Module, signed: bool = False) -> Tensor:
    """A layer's maps weighted by their mean gradient, where positive unless `signed` (Selvaraju et al. 2017)."""
    from captum.attr import LayerGradCam

    coarse = LayerGradCam(score, layer).attribute(x[None].clone().requires_grad_(), relu_attributions=not signed)
    return functional.interpolate(coarse, x.shape[1:], mode="bilinear" if x.dim() == 3 else "trilinear")[0, 0]


def occlusion(score: Score, x: Tensor) -> Tensor:
    """The fall in score when a patch is blacked out (Zeiler and Fergus 2014)."""
    from captum.attr import Occlusion

    stride, axes = max(1, min(x.shape[1:]) // (12 if x.numel() < 20_000 else 8)), x.dim() - 1
    window, strides = (len(x), *[2 * stride] * axes), (len(x), *[stride] * axes)
    return Occlusion(score).attribute(x[None], window, strides, perturbations_per_eval=_at_once(x))[0, 0]


def by_patches(model: Model, x: Tensor, label: int) -> Tensor:
    """Each patch's share of a class's lead over the mean class. They add up to it.

    The heads on parts are linear, and a part is a weighted sum of patches. Both count from the mean training picture.
    """
    backbone, encoder = model.backbone, model.method.encoder
    assert backbone is not None and isinstance(encoder, PartsEncoder)
    with torch.enable_grad():
        logits = model.method(mean := encoder.mean[None].clone().requires_grad_())[0]
        slopes = torch.autograd.grad(logits[label] - logits.mean(), mean)[0].view(len(PARTS), -1)
    patches = backbone.patches(x[None].to(model.device))
    tokens, whole = patches.tokens[0], patches.whole[0]
    weights = torch.cat([torch.full_like(patches.salience, 1 / len(tokens)), patches.weights()[0]])
    sums = torch.cat([whole[None], weights[1:] @ tokens])
    spreads, usual = (sums.var(1, correction=0) + 1e-5).sqrt(), (slopes * encoder.mean.view_as(slopes)).sum(1)
    shares = weights * (slopes @ (tokens - tokens.mean(1, keepdim=True)).T / spreads[:, None] - usual[:, None])
    if not torch.allclose(whole, tokens.mean(0), atol=1e-5):
        shares[0] = _of_class_token(backbone, x.to(model.device), patches, slopes[0], usual[0])
    return functional.interpolate(shares.sum(0).view(1, 1, *patches.grid), x.shape[1:], mode="nearest-exact")[0, 0]


def _of_class_token(backbone: Backbone, x: Tensor, patches: Patches, slope: Tensor, usual: Tensor) -> Tensor:
    """(P,) Its term is no sum over patches, and holds most of any lean on the background. So it is shared between the
    subject and the background by what each gives with the other painted out (their Shapley values)."""
    subject = surroundings.subject_of(patches, patches.grid)
    kept = functional.interpolate(torch.cat([torch.ones_like(subject), subject, 1 - subject]), x.shape[1:])
    seen = backbone.patches(surroundings.only(x.expand(3, -1, -1, -1), kept)).whole
    both, inside, outside = functional.layer_norm(seen, seen.shape[1:]) @ slope - usual
    background, subject = (outside + both - inside) / 2, subject.flatten()
    places = functional.normalize(torch.stack([subject * patches.salience[0], 1 - subject]), p=1, dim=1)
    return (both - background) * places[0] + background * places[1] if places[1].any() else both * places[0]


def has_patch_map(model: Model) -> bool:
    return model.spec.parts == len(PARTS) and type(model.method).__module__.startswith("lacim_core.")


def _at_once(x: Tensor) -> int:
    return max(1, min(64, 1_000_000 // x.numel()))


@dataclass(frozen=True)
class Explainer:
    title: str
    reading: str
    signed: bool
    function: Callable[..., Any]


EXPLAINERS = {
    "gradient": Explainer("Gradient", "Where a small change to a pixel moves the answer most.", False, gradient),
    "smoothgrad": Explainer("SmoothGrad", "The gradient, averaged over 32 noisy copies.", False, smoothgrad),
    "integrated-gradients": Explainer(
        "Integrated gradients", "What each pixel adds on the way from a black image.", True, integrated_gradients
    ),
    "grad-cam": Explainer("Grad-CAM", "Coarse regions whose features speak for the class.", False, grad_cam),
    "occlusion": Explainer("Occlusion", "How much the answer falls when a patch is blacked out.", True, occlusion),
    PATCHES: Explainer("Patches", "What each patch adds to the class's lead.", True, by_patches),
}


@dataclass(frozen=True)
class Explanation:
    values: Tensor  # (*sides)
    signed: bool
    of: str  # what was explained, in words


def explain(
    model: Model, x: Tensor, how: str, target: str = "prediction", search: bool = False, label: int | None = None
) -> Explanation:
    """Explain the predicted class's log-odds, or the unit of S or Z that is most tied to the label (section 7.12).

    The search has no gradient back to the pixels, so only occlusion can explain its prediction. `label` picks another
    class than the predicted one.
    """
    if len(model.spec.shape) == 1:
        raise InputError(f"saliency needs a model of images, and this is one of {model.recipe.dataset}")
    if how not in EXPLAINERS:
        raise unknown("saliency method", how, EXPLAINERS)
    if target not in TARGETS:
        raise unknown("saliency target", target, TARGETS)
    if search and (how, target) != ("occlusion", "prediction"):
        raise InputError("the search has no gradient back to the pixels: only occlusion can explain its prediction")
    if target == "z" and not model.has_latents:
        raise InputError(f"{model.recipe.method} has no Z to explain")
    if how == PATCHES:
        if not has_patch_map(model) or target != "prediction":
            raise InputError("a map by patches explains the prediction of a model that has features=parts")
        label = int(model.logits(x[None]).argmax()) if label is None else label
        values = by_patches(model, x, label)
        return Explanation(values.cpu(), True, f"the evidence for {model.spec.classes[label]}")
    explainer, extra, front = EXPLAINERS[how], dict[str, Any](), model.backbone or nn.Identity()
    # Grad-CAM hooks a layer, and on a shared model the hook would also catch other threads' images.
    if explainer.function is grad_cam and model.backbone:
        front = own = deepcopy(model.backbone)
        # A transformer's tokens share a large offset, which would colour the whole of a signed map.
        extra = {"layer": own.cam_layer_for(x), "signed": not own.has_class_token}
    elif explainer.function is grad_cam:
        model = Model(model.plan, deepcopy(model.method), model.result)
        extra = {"layer": model.method.encoder.cam_layer}
    score, words = _prediction(model, x, search, label) if target == "prediction" else _unit(model, target)
    with torch.enable_grad():
        values = explainer.function(lambda inputs: score(front(inputs.to(model.device))).cpu(), x, **extra)
    return Explanation(values.detach().cpu(), extra.get("signed", explainer.signed), words)


def usual_method(*models: Model) -> str:
    """For pictures it is signed, so that two models' maps of one class can be compared."""
    if models[0].source.can("anatomy"):
        # The gradient of a sum over places is nearly the same for every scan.
        return "grad-cam" if all(own.method.encoder.has_exact_cam for own in models) else "gradient"
    if all(map(has_patch_map, models)):
        return PATCHES
    return "grad-cam" if all(own.backbone and own.backbone.has_cam_layer for own in models) else "occlusion"


def gradient_maps(model: Model, x: Tensor) -> Tensor:
    """`gradient` of the prediction for many inputs, as (N, *sides). It needs no Captum, so training can use it."""
    return torch.cat([log_odds_gradient(model, part).abs().amax(1) for part in x.split(_at_once(x[0]))])


@torch.enable_grad()
def log_odds_gradient(model: Model, x: Tensor, y: Tensor | None = None) -> Tensor:
    """For each of (N, *shape), that of its class in `y`, or of its answer. Unlike a loss's, it never rounds to 0."""
    x = x.detach().requires_grad_()
    logits = model.differentiable_logits(x)
    chosen = functional.one_hot(logits.argmax(1) if y is None else y, logits.shape[1]).bool()
    log_odds = logits[chosen] - logits.masked_fill(chosen, -torch.inf).logsumexp(1)
    return torch.autograd.grad(log_odds.sum(), x)[0]


def share_within(values: Tensor, mask: Tensor) -> float:
    """The share of a map's size that lies inside a mask."""
    return float((values.abs() * mask).sum() / values.abs().sum().clamp_min(1e-30))


def on_subject(model: Model, samples: Samples) -> dict[str, float]:
    """The gradient's mean share on the subject, beside the share that an even map would put there."""
    assert samples.mask is not None
    shares = list(map(share_within, gradient_maps(model, samples.x), samples.mask))
    return {"on_subject": fmean(shares), "subject_area": float(samples.mask.float().mean()), "count": len(shares)}


def _prediction(model: Model, x: Tensor, search: bool, wanted: int | None) -> tuple[Score, str]:
    label = int(model.logits(x[None], search).argmax()) if wanted is None else wanted
    others = [index for index in range(len(model.spec.classes)) if index != label]

    def log_odds(images: Tensor) -> Tensor:
        logits = model.logits(images.cpu(), search=True) if search else model.method(images).cpu()
        return logits[:, label] - logits[:, others].logsumexp(1)

    what = "answer," if wanted is None else "evidence for"
    return log_odds, f"the {'search’s ' if search else ''}{what} {model.spec.classes[label]}"


def _unit(model: Model, space: str) -> tuple[Score, str]:
    unit = model.result["latents"][f"label_unit_{space}"]
    if space == "z":
        return lambda images: model.latent_method.encode(images)[1][:, unit], f"unit {unit} of Z"
    name = "S" if model.has_latents else "the last layer"
    return lambda images: model.method.features(images)[:, unit], f"unit {unit} of {name}"
