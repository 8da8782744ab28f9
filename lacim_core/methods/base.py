"""What every method is: networks and an objective. The optimiser, files and devices belong to the training loop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from lacim_core import networks
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods import ridge_fit
from lacim_core.methods.balancing import Balancer
from lacim_core.methods.options import Options
from lacim_core.networks.ridge import RidgeEncoder
from lacim_core.networks.units import Standardiser
from lacim_core.system.transfer import to_device


@dataclass(frozen=True)
class Step:
    """What one training step may depend on, besides its batch."""

    generator: torch.Generator  # on the CPU, so that every device sees the same noise
    progress: float  # 0 to 1

    def sample(self, distribution: Normal) -> Tensor:
        noise = torch.randn(distribution.loc.shape, generator=self.generator)
        return distribution.loc + distribution.scale * to_device(noise, distribution.loc.device)


@dataclass(frozen=True)
class Contexts:
    """Each shortcut's (N,) contexts for the training rows. A method is not told where they came from."""

    ignored: tuple[Tensor, ...] = ()
    known: tuple[Tensor, ...] = ()  # whether or not they are to be ignored
    exact: bool = False  # whether there is one to ignore, whose contexts are the spec's own and hold no errors


class Method(nn.Module, ABC):
    """A way to train: subclass it with a `name`, `features` and `losses`. One loop steps every method.

    `self.encoder` turns a batch into (N, encoder.width), and `self.classifier` turns (N, s_dim) into logits. They are
    the same for every method, so comparisons are fair. To add options, subclass `Options` with fields made by `option`,
    and name that class `options_type`. List the method under the entry point `lacim.methods`, or pass it to `register`.

    >>> @lacim.register
    ... class Modest(lacim.Method):
    ...     name = "modest"
    ...     def __init__(self, spec, options):
    ...         super().__init__(spec, options)
    ...         self.head = torch.nn.Linear(self.encoder.width, options.s_dim)
    ...     def features(self, x):
    ...         return self.head(self.encoder(x))
    ...     def losses(self, batch, step):
    ...         logits = self(batch.x)
    ...         return {"label": self.label_loss(logits, batch.y).mean(), "size": 0.1 * logits.square().mean()}
    >>> lacim.train(lacim.Recipe("simulation", "modest", options={"steps": 5}))
    <Model: modest on simulation, seed 0>
    """

    name: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str] = "A method from another package."
    options_type: ClassVar[type[Options]] = Options
    generative: ClassVar[bool] = False  # whether it also models the input
    solved: bool = False  # whether `fit` has left nothing for the optimiser to do
    gain: float = 1.0  # on the encoder's output, before the layers that give S

    def __init__(self, spec: DataSpec, options: Any, classifier_inputs: int | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.options = options
        self.findings: dict[str, Any] = {}  # what `adapt` learned that a user should hear; it joins the result
        self.balancer: Balancer | None = None
        self.contexts = Contexts()  # for the trainer to set, before `fit`
        self.networks = networks.family(options.network, spec.network_shape, spec.parts)
        self.networks.outputs = spec.outputs
        self.encoder = self.networks.encoder()
        if spec.arrays and len(spec.shape) == 1:
            self.networks.in_own_units = True
            self.encoder.stages.insert(0, Standardiser(spec.shape[0]))
        self.encoder.trains_in_bf16 = options.precision == "bf16"
        self.classifier = self.networks.classifier(classifier_inputs or options.s_dim, spec.outputs, self.generative)

    def start_from(self, x: Tensor) -> None:
        """Set the networks' fixed levels from some training inputs."""
        self.encoder.start_from(x)

    def adapt(self, train: Samples) -> Samples:
        """See the training set once, before the first step, and return it as it should be sampled.

        It holds pixels even when a backbone will later turn them into features.
        """
        return train

    def fit(self, train: Samples, generator: torch.Generator) -> Samples:
        """Like `adapt`, and after it, but given the inputs as the networks take them."""
        if self.balancer:
            train = self.balancer.fit(train, self.contexts.ignored)
        if isinstance(self.encoder, RidgeEncoder):
            train, found = ridge_fit.fit(
                self.encoder, train, self.balancer, self.contexts.known, self.options, generator
            )
            self.findings = self.findings | found
        return train

    def s_layers(self) -> tuple[list[nn.Linear], list[nn.Linear]]:
        """On parts: the layers whose first outputs are S, and those whose outputs are then added to S.

        A method that names some has its head solved, and the steps train only the rest.
        """
        return [], []

    def offset(self, batch: Samples) -> Tensor | float:
        """What the balancer, if there is one, adds to the logits in training."""
        return self.balancer.offset(batch) if self.balancer else 0.0

    @abstractmethod
    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        """Named, weighted scalars. The loop minimises their sum."""

    @abstractmethod
    def features(self, x: Tensor) -> Tensor:
        """(N, D): all that the classifier sees. In LaCIM this is S."""

    def forward(self, x: Tensor) -> Tensor:
        """(N, outputs) by one pass of the encoder: logits, or the means of a continuous Y."""
        return self.classifier(self.features(x))

    def label_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """-log p(y|outputs) as (N,), up to a constant."""
        if self.spec.classes:
            return functional.cross_entropy(outputs, y, reduction="none")
        return 0.5 * (outputs - y).square().sum(1)

    def label_vector(self, y: Tensor) -> Tensor:
        return one_hot(y, self.spec.outputs) if self.spec.classes else y

    def membership(self, batch: Samples) -> Tensor:
        """(N, environments), one-hot."""
        return one_hot(batch.environment, len(self.spec.environments))


def one_hot(index: Tensor, count: int) -> Tensor:
    return (index[:, None] == torch.arange(count, device=index.device)).float()
