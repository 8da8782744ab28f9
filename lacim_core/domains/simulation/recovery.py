"""How well a model recovers the true S and Z of a simulation: the mean correlation coefficient, MCC."""

import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.models.model import Model


def match(estimate: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The estimated column that goes with each true one in the best one-to-one pairing, and their correlations."""
    from scipy.optimize import linear_sum_assignment

    def unit(values: Tensor) -> Tensor:
        centred = values.double() - values.double().mean(0)
        return centred / centred.norm(dim=0).clamp_min(1e-9)

    correlations = unit(truth).T @ unit(estimate)
    rows, columns = linear_sum_assignment(correlations.abs().numpy(), maximize=True)
    return torch.from_numpy(columns), correlations[rows, columns]


def aligned(estimate: Tensor, truth: Tensor) -> Tensor:
    """The estimate's columns in the truth's order and with its signs, which no model can know."""
    columns, correlations = match(estimate, truth)
    return estimate[:, columns] * correlations.sign().float()


def centred(values: Tensor, environment: Tensor) -> Tensor:
    """Each row less its environment's mean."""
    means = torch.stack([values[environment == index].mean(0) for index in range(int(environment.max()) + 1)])
    return values - means[environment]


def mcc(estimate: Tensor, truth: Tensor) -> float:
    """1 if the truth is recovered up to order, sign and scale."""
    return float(match(estimate, truth)[1].abs().mean())


def mcc_within(estimate: Tensor, truth: Tensor, environment: Tensor) -> float:
    """The mean MCC inside each environment, where knowing the environment earns nothing."""
    inside = [mcc(estimate[environment == index], truth[environment == index]) for index in environment.unique()]
    return sum(inside) / len(inside)


def linear_r2_within(estimate: Tensor, truth: Tensor, environment: Tensor) -> float:
    """The share of the truth's variance inside an environment that some linear map of the estimate explains.

    It forgives the rotations that MCC does not, so it tells latents that are mixed from latents that are lost.
    """
    shares = []
    for index in environment.unique():
        given, wanted = (values[environment == index].double() for values in (estimate, truth))
        given, wanted = given - given.mean(0), wanted - wanted.mean(0)
        error = wanted - given @ torch.linalg.lstsq(given, wanted).solution
        shares.append(float(1 - error.square().sum() / wanted.square().sum()))
    return sum(shares) / len(shares)


def recovered(model: Model, samples: Samples) -> tuple[Tensor, Tensor]:
    """S and Z of rows from the training environments, each with its own environment or d_s."""
    method = model.latent_method
    return method.split(method.latent_in_own_environment(samples.to(model.device)).cpu())


def scores(model: Model, samples: Samples) -> dict[str, float]:
    """`mcc_s` and `mcc_s_within` for the model, the same for Z, and for two "estimates" that never look at x:
    `index_`, the environment's number, and `ds_`, the attributes."""
    assert samples.truth is not None and samples.ds is not None
    index = samples.environment[:, None].expand(-1, samples.truth.shape[2])
    result = {}
    for name, estimate, truth in zip("sz", recovered(model, samples), samples.truth.unbind(1), strict=True):
        result[f"linear_r2_{name}_within"] = linear_r2_within(estimate, truth, samples.environment)
        for prefix, values in (("", estimate), ("index_", index), ("ds_", samples.ds)):
            result[f"{prefix}mcc_{name}"] = mcc(values, truth)
            result[f"{prefix}mcc_{name}_within"] = mcc_within(values, truth, samples.environment)
    return result
