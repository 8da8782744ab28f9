"""The simulation of section 7.8: the one dataset whose true S and Z are known."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.config.options import option
from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import MAX_ENVIRONMENTS
from lacim_core.data.samples import DataSpec, Prepared, Samples
from lacim_core.data.source import Preset, Source
from lacim_core.errors import InputError
from lacim_core.readers.vectors import as_vector

if TYPE_CHECKING:
    from lacim_core.models.model import Model
    from lacim_core.models.results import Result
DIM = 2  # of S, Z, Y and d_s alike; X has twice as many
_HELD_OUT = 300  # validation rows in each environment
_TEST = 1000
_NOISE = 0.05


@dataclass(frozen=True)
class SimulationOptions:
    environments: int = option(5, "Environments", "The paper's m.", low=2, high=MAX_ENVIRONMENTS)
    size: int = option(1000, "Size", "Training rows in each environment.", low=20, high=100_000)
    confounder: str = option(
        "sample",
        "Confounder",
        "environment: one value for each environment. sample: each row has its own, near its environment's.",
        choices=("environment", "sample"),
    )
    generator: str = option(
        "paper",
        "Generator",
        "paper: environments lie along one line. conditioned: each one moves another parameter.",
        choices=("paper", "conditioned"),
    )


@dataclass(frozen=True)
class World:
    """The mechanisms, which no environment changes, and each environment's d_s. The last row is the test's."""

    ds: Tensor  # (MAX_ENVIRONMENTS + 1, A)
    jitter: float  # the spread of a row's own confounder around d_s
    prior: Callable[[Tensor], tuple[Tensor, Tensor]]  # confounder to the mean and scale of (s, z)
    x: Callable[[Tensor, Tensor], Tensor]  # (s, z) and noise
    y: Callable[[Tensor, Tensor], Tensor]  # s and noise


def _mixer(matrices: list[Tensor]) -> Callable[[Tensor], Tensor]:
    def mix(values: Tensor) -> Tensor:
        for matrix in matrices:
            values = functional.leaky_relu(values @ matrix, 0.5)
        return values

    return mix


def _rotation(size: int, generator: torch.Generator) -> Tensor:
    return torch.linalg.qr(torch.randn(size, size, generator=generator))[0]


def _paper_world(environments: int, generator: torch.Generator) -> World:
    """As section 7.8 has it. It says only "random matrices": ours are orthogonal where they mix, so that
    the mechanisms are bijective as the theory assumes, and otherwise Gaussian. Those that set a log-scale are small,
    since d_s reaches 100 and would overflow it."""

    def normal(rows: int, columns: int, scale: float = 1.0) -> Tensor:
        return torch.randn(rows, columns, generator=generator) * scale / rows**0.5

    def mechanism(size: int) -> Callable[[Tensor, Tensor], Tensor]:
        mean = _mixer([_rotation(size, generator) for _ in range(3)])
        log_scale = _mixer([normal(size, size, 0.2) for _ in range(3)])
        return lambda values, noise: mean(values) + _NOISE * log_scale(values).exp() * noise

    index = torch.arange(1.0, MAX_ENVIRONMENTS + 2)
    index[-1] = environments + 1
    ds = (torch.randn(len(index), DIM, generator=generator) + 5 * index[:, None]) * 2
    to_mean, to_log_scale = normal(DIM, 2 * DIM), normal(DIM, 2 * DIM, 0.01)
    return World(ds, 1.0, lambda c: (c @ to_mean, (c @ to_log_scale).exp()), mechanism(2 * DIM), mechanism(DIM))


def _conditioned_world(environments: int, generator: torch.Generator) -> World:
    """d_s is itself the mean and negative log-scale of each latent. After a first, standard, environment, each of the
    next four moves one more of them and so adds a rank to Theorem 7.6's matrix. Any others are random."""

    def mechanism(size: int) -> Callable[[Tensor, Tensor], Tensor]:
        mix = _mixer([_rotation(size, generator) for _ in range(3)])
        return lambda values, noise: mix(values) + _NOISE * noise

    ds = torch.rand(MAX_ENVIRONMENTS + 1, 4 * DIM, generator=generator) * 2 - 1
    # Rows of (mean or log-scale, S or Z, coordinate): nothing moves, then each parameter in turn, in S and Z alike.
    moves = torch.eye(2 * DIM).view(-1, 2, 1, DIM).expand(-1, -1, 2, -1).flatten(1)
    ds[: len(moves) + 1] = functional.pad(moves, (0, 0, 1, 0))
    return World(ds, 0.1, lambda c: (c[:, : 2 * DIM], (-c[:, 2 * DIM :]).exp()), mechanism(2 * DIM), mechanism(DIM))


class Simulation(Source):
    name = "simulation"
    title = "Simulation"
    credit = "synthetic vectors, after section 7.8 of Sun et al., Latent Causal Invariant Model"
    kind = "vectors"
    opening = ("lacim-pooled", "lacim-ds")
    options_type = SimulationOptions
    presets = (
        Preset("Confounder per sample", "The setting of the paper's Table 5.", {}),
        Preset("Confounder per environment", "The setting of the paper's Figure 4.", {"confounder": "environment"}),
        Preset(
            "Well-conditioned",
            "Each environment adds a new direction, so more of them really help.",
            {"generator": "conditioned", "confounder": "environment"},
        ),
    )

    def method_defaults(self) -> Mapping[str, Any]:
        return {
            "steps": 2000,
            "batch_size": 256,
            "learning_rate": 0.02,
            "s_dim": DIM,
            "z_dim": DIM,
            # The precision of Y: far-apart environments make its spread, and so its unit, vast beside its noise.
            "label_weight": 5000 if self.options.generator == "paper" else 30,
            "kl_weight": 1,
            "z_kl_weight": 1,
            "penalty_weight": 1,
            "weight_decay": 0.01,
            "swap_weight": 0,
            "invariance_weight": 0,
        }

    def measures(self, model: "Model", dataset: Dataset) -> "Result":
        from lacim_core.domains.simulation import recovery

        return {"latents": recovery.scores(model, dataset.validation)} if model.has_latents else {}

    def paper_settings(self) -> Mapping[str, Any]:
        """Section 7.8. AdamW with no decay is Adam."""
        return {"optimiser": "adamw", "learning_rate": 5e-4, "weight_decay": 0, "batch_size": 512, "steps": 2000}

    def world(self, generator: torch.Generator) -> World:
        make = _paper_world if self.options.generator == "paper" else _conditioned_world
        return make(self.options.environments, generator)

    def build(self, seed: int, data: Path | None = None) -> Dataset:
        """Each seed is another world. With more environments, it is the same world with some added."""
        if data is not None:
            raise InputError(f"data: the simulation makes its own and cannot read {data}")
        generator, count = torch.Generator().manual_seed(seed), self.options.environments
        world = self.world(generator)
        sizes = [(index, self.options.size) for index in range(count)]
        sizes += [(index, _HELD_OUT) for index in range(count)] + [(-1, _TEST)]
        rows = Samples.join([self._draw(world, index, size, generator) for index, size in sizes])
        train = slice(count * self.options.size)
        rows = replace(
            rows,
            x=(rows.x - rows.x[train].mean(0)) / rows.x[train].std(0),
            y=(rows.y - rows.y[train].mean(0)) / rows.y[train].std(0),
            subject=torch.arange(len(rows)),
        )
        spec = DataSpec(
            shape=(2 * DIM,),
            classes=(),
            contexts=(),
            environments=tuple(f"Environment {number + 1}" for number in range(count)),
            attributes=tuple(f"d{number + 1}" for number in range(world.ds.shape[1])),
            environment_ds=tuple(map(tuple, world.ds[:count].tolist())),
            targets=tuple(f"y{number + 1}" for number in range(DIM)),
        )
        return Dataset(spec, rows[train], rows[train.stop : -_TEST], rows[-_TEST:])

    def natural_parameters(self, seed: int) -> Tensor:
        """Γ of each training environment's Gaussian prior, as (environments, S or Z, 2 · DIM)."""
        world = self.world(torch.Generator().manual_seed(seed))
        mean, scale = (
            part.double().unflatten(1, (2, DIM)) for part in world.prior(world.ds[: self.options.environments])
        )
        return torch.cat([mean / scale**2, -0.5 / scale**2], 2)

    def prepare(self, item: Any, name: str, context: int | None = None) -> Prepared:
        name = os.fspath(item) if isinstance(item, str | os.PathLike) else name
        return Prepared(torch.from_numpy(as_vector(item, 2 * DIM, name)), name)

    def _draw(self, world: World, index: int, size: int, generator: torch.Generator) -> Samples:
        def noise(columns: int) -> Tensor:
            return torch.randn(size, columns, generator=generator)

        jitter = world.jitter if self.options.confounder == "sample" else 0
        confounder = world.ds[index] + jitter * noise(world.ds.shape[1])
        mean, scale = world.prior(confounder)
        latent = mean + scale * noise(2 * DIM)
        x, y = world.x(latent, noise(2 * DIM)), world.y(latent[:, :DIM], noise(DIM))
        environment = torch.full((size,), index)
        return Samples(x, y, environment, environment, torch.ones(size), ds=confounder, truth=latent.view(-1, 2, DIM))
