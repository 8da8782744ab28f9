"""Prediction by search (section 7.9): find the (s, z) that best redraws the image, then classify from s."""

import hashlib
from dataclasses import dataclass

import torch
from torch import Tensor

from lacim_core.methods.latent import LatentMethod
from lacim_core.networks.decoders import Decoder
from lacim_core.system.adam import Adam

STEPS = 50
_LEARNING_RATE = 0.002
_DRAWS = 3  # random starts from each posterior, besides its mean
QUICK_STEPS, _QUICK_RATE, _QUICK_TOLERANCE = 3, 0.1, 0.002


@dataclass(frozen=True)
class Search:
    """Index 0 of each history is the best start; index i follows step i."""

    latent: Tensor  # (N, s_dim + z_dim) at the end
    logits: Tensor  # (N, steps + 1, outputs)
    nll: Tensor  # (N, steps + 1)


def search(method: LatentMethod, x: Tensor, steps: int = STEPS) -> Search:
    """Maximise log p(x|s,z) for each image on its own: losses are summed, and Adam treats every number apart."""
    with torch.no_grad():
        latent = _best_start(method, x)
    latent.requires_grad_()
    optimiser = Adam([latent], lr=_LEARNING_RATE, weight_decay=method.options.search_decay)
    path, losses = [], []
    with torch.enable_grad():
        for step in range(steps + 1):
            nll = method.decoder.nll(*method.split(latent), x)
            path.append(latent.detach().clone())
            losses.append(nll.detach())
            if step < steps:
                (latent.grad,) = torch.autograd.grad(nll.sum(), latent)
                optimiser.step()
    with torch.no_grad():
        return Search(path[-1], method.classify(torch.stack(path, 1)), torch.stack(losses, 1))


def quick_search(method: LatentMethod, decoder: Decoder, x: Tensor, steps: int = QUICK_STEPS) -> Search:
    """Not the paper's: a few long steps from the encoder's answer. Each image stops when a step no longer helps it.

    `decoder` is the method's own, or a folded copy. The histories hold only the start and the end.
    """
    with torch.no_grad():
        start = method.latent(x)
    latent = start.clone().requires_grad_()
    optimiser = Adam([latent], lr=_QUICK_RATE, beta1=0.5, beta2=0.9)
    best, lowest, going = start, torch.full_like(start[:, 0], torch.inf), torch.ones_like(start[:, 0], dtype=torch.bool)
    losses = []
    with torch.enable_grad():
        for step in range(steps + 1):
            nll = decoder.nll(*method.split(latent), x)
            now = nll.detach()
            losses.append(now)
            better = going & (now < lowest)
            going = better & (lowest - now > _QUICK_TOLERANCE * now.abs())
            best, lowest = torch.where(better[:, None], latent.detach(), best), torch.where(better, now, lowest)
            if step == steps or not going.any():
                break
            (latent.grad,) = torch.autograd.grad(nll.sum(), latent)
            optimiser.step()
    with torch.no_grad():
        return Search(best, method.classify(torch.stack([start, best], 1)), torch.stack([losses[0], lowest], 1))


def _best_start(method: LatentMethod, x: Tensor) -> Tensor:
    q = method.posteriors(x)
    posteriors, _, size = q.loc.shape
    noise = torch.stack(
        [torch.randn(_DRAWS, posteriors, size, generator=_own_generator(image)) for image in x.cpu()], 2
    )
    starts = method.to_shared(torch.cat([q.loc[None], q.loc + q.scale * noise.to(x.device)])).flatten(0, 1)
    nll = torch.stack([method.decoder.nll(*method.split(start), x) for start in starts])
    return starts[nll.argmin(0), torch.arange(len(x), device=x.device)]


def _own_generator(image: Tensor) -> torch.Generator:
    """Seeded by the image's own pixels, so that its starts depend on neither its neighbours nor chance."""
    pixels = (image * 255).round().to("cpu", torch.int32).numpy().tobytes()
    return torch.Generator().manual_seed(int.from_bytes(hashlib.blake2b(pixels, digest_size=7).digest()))
