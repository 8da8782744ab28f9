"""What every method is: networks and an objective. The optimiser, files and devices belong to the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from lacim_core import networks
from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods import ridge_fit
from lacim_core.methods.anchor import Anchor
from lacim_core.networks import backbones
from lacim_core.networks.decoders import Decoder
from lacim_core.networks.family import DECODERS
from lacim_core.networks.features import PartsEncoder
from lacim_core.networks.heads import gaussian
from lacim_core.networks.ridge import RidgeEncoder
from lacim_core.networks.units import Standardiser
from lacim_core.system.transfer import to_device

SELECTION_RULES = {
    "last": "last step",
    "worst-group": "best worst group in validation",
    "oracle": "oracle: chosen on test data",
}
_ANCHORS = {
    "auto": (
        "confounder",
        "Here it has our addition, which is not the paper's: it ignores each training input's context, which is "
        "recorded in the data or else estimated.",
    ),
    "learned": (
        "learned confounder",
        "Here it has our addition, which is not the paper's: each training input's context is estimated, with "
        "no context labels.",
    ),
    "recorded": (
        "recorded context",
        "Here it has our addition, which is not the paper's: it is told each training input's context.",
    ),
}


@dataclass(frozen=True)
class Options:
    """What every method takes. A method's own options are a frozen dataclass that extends this.

    >>> @dataclasses.dataclass(frozen=True)
    ... class MyOptions(lacim.Options):
    ...     strength: float = lacim.option(0.1, "Strength", "How hard the penalty pulls.", high=10)
    >>> MyOptions(strength=2).strength, MyOptions().batch_size
    (2, 64)
    """

    steps: int = option(1200, "Steps", "Optimiser steps.", low=1, high=1_000_000)
    batch_size: int = option(64, "Batch size", "Inputs in each step.", low=4, high=1024)
    learning_rate: float = option(0.005, "Learning rate", "The schedule's peak.", low=1e-6, high=1)
    weight_decay: float = option(0.01, "Weight decay", "The optimiser's weight decay.", high=10)
    optimiser: str = option("adamw", "Optimiser", "SGD has momentum 0.9.", choices=("adamw", "sgd"))
    schedule: str = option("one-cycle", "Schedule", "How the learning rate moves.", choices=("one-cycle", "constant"))
    selection: str = option(
        "last",
        "Checkpoint to keep",
        "The last step, or the best worst group in validation. oracle looks at test data, and so overstates a method.",
        choices=tuple(SELECTION_RULES),
    )
    network: str = option(
        "compact",
        "Network",
        "compact is made for a CPU. paper is the paper's, and far larger. ridge and voxelwise are for small "
        "cohorts of brain scans. Any other is a frozen backbone: a name on Hugging Face or of timm's, or a folder.",
        choices=(*networks.FAMILIES, *backbones.ALIASES),
        pattern=backbones.NAME,
    )
    features: str = option(
        "whole",
        "Features",
        "On a backbone. parts: it describes each picture's subject and surroundings too. whole: only the picture.",
        choices=("whole", "parts"),
    )
    precision: str = option(
        "fp32",
        "Precision",
        "bf16 trains the encoder in half precision, which is meant for a recent GPU. Answers are always in fp32.",
        choices=("fp32", "bf16"),
    )
    simulated_scanners: str = option(
        "on",
        "Simulated scanners",
        "With network ridge: ask that random shading, contrast, distortion, blur, ghosts and noise change no score.",
        choices=("on", "off"),
    )
    feature_noise: float = option(
        0.0,
        "Noise on features",
        "On a backbone, it keeps a head from learning rare pictures by heart. In standard deviations for 1,000 "
        "training pictures; more pictures get less.",
        high=100,
    )
    s_dim: int = option(16, "Size of S", "How many numbers the label is predicted from.", low=2, high=1000)


def decoder_option() -> str:
    help = (
        "joint: the paper's, in which S and Z enter together. film: Z scales and shifts what S draws. additive: for "
        "vectors and features. stencil, layered and scanner each assume one kind of context. auto: by the data."
    )
    return option("auto", "Decoder", help, choices=("auto", *DECODERS))


@dataclass(frozen=True)
class LatentOptions(Options):
    z_dim: int = option(16, "Size of Z", "How many numbers hold the context.", low=2, high=256)
    label_weight: float = option(60.0, "Label weight", "Weight of the label's loss.", high=1e6)
    reconstruction_weight: float = option(1.0, "Reconstruction weight", "Weight of -log p(x|s,z).", high=1000)
    kl_weight: float = option(0.3, "KL weight", "How strongly the latents are pulled to their prior.", high=1000)
    decoder: str = decoder_option()
    search_decay: float = option(0.0002, "Search's decay", "How strongly the search pulls S and Z towards 0.", high=1e9)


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
    solved: bool = False  # whether `fit` has left nothing for the optimiser to do
    gain: float = 1.0  # on the encoder's output, before the layers that give S
    told_context: bool = False  # whether training reads each input's recorded context

    def __init__(self, spec: DataSpec, options: Any, classifier_inputs: int | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.options = options
        self.findings: dict[str, Any] = {}  # what `adapt` learned that a user should hear; it joins the result
        self.anchor: Anchor | None = None
        self.contexts = Contexts()  # for the trainer to set, before `fit`
        self.networks = networks.family(options.network, spec.network_shape, spec.parts)
        self.networks.outputs = spec.outputs
        self.encoder = self.networks.encoder()
        if spec.arrays and len(spec.shape) == 1:
            self.networks.in_own_units = True
            self.encoder.stages.insert(0, Standardiser(spec.shape[0]))
        self.encoder.trains_in_bf16 = options.precision == "bf16"
        generative = isinstance(self, LatentMethod)
        self.classifier = self.networks.classifier(classifier_inputs or options.s_dim, spec.outputs, generative)

    @classmethod
    def added_anchor(cls, options: Any) -> str:
        """ "learned" or "recorded", if these options give the method one that it does not have by default."""
        anchor = getattr(options, "anchor", "")
        return anchor if anchor in _ANCHORS and anchor != getattr(cls.options_type, "anchor", "") else ""

    @classmethod
    def title_with(cls, options: Any) -> str:
        """It tells the paper's method from ours."""
        return f"{cls.title} + {_ANCHORS[anchor][0]}" if (anchor := cls.added_anchor(options)) else cls.title

    @classmethod
    def summary_with(cls, options: Any) -> str:
        anchor = cls.added_anchor(options)
        return f"{cls.summary} {_ANCHORS[anchor][1]}" if anchor else cls.summary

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
        if self.anchor:
            train = self.anchor.fit(train, self.contexts.ignored)
        if isinstance(self.encoder, RidgeEncoder):
            train, found = ridge_fit.fit(self.encoder, train, self.anchor, self.contexts.known, self.options, generator)
            self.findings = self.findings | found
        return train

    def s_layers(self) -> tuple[list[nn.Linear], list[nn.Linear]]:
        """On parts: the layers whose first outputs are S, and those whose outputs are then added to S.

        A method that names some has its head solved, and the steps train only the rest.
        """
        return [], []

    def use_anchor(self, anchor: Anchor) -> None:
        self.anchor, self.told_context = anchor, anchor.recorded

    def offset(self, batch: Samples) -> Tensor | float:
        """What the anchor, if there is one, adds to the logits in training."""
        return self.anchor.offset(batch) if self.anchor else 0.0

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


class LatentMethod(Method):
    """A method that also models the input, by p(x|s,z). A latent is S followed by Z.

    Give it a `decoder` and `posteriors`, and its models can encode, decode, swap and search.

    >>> @lacim.register
    ... class Vae(lacim.LatentMethod):
    ...     name = "vae"
    ...     def __init__(self, spec, options):
    ...         super().__init__(spec, options)
    ...         self.head = torch.nn.Linear(self.encoder.width, options.s_dim + options.z_dim)
    ...         self.decoder = self.networks.decoder_named(options.decoder, options.s_dim, options.z_dim)
    ...     def posteriors(self, x):
    ...         return torch.distributions.Normal(self.head(self.encoder(x))[None], 0.1)
    ...     def losses(self, batch, step):
    ...         q = self.posteriors(batch.x)
    ...         return self.elbo(batch, step.sample(q)[0], kl=0.5 * q.loc[0].square())
    >>> lacim.train(lacim.Recipe("simulation", "vae", options={"steps": 5})).has_latents
    True
    """

    options_type: ClassVar[type[Options]] = LatentOptions
    decoder: Decoder

    def let_z_draw_first(self, step: Step, wanted: bool = True) -> None:
        """Z draws alone for a tenth of training and so claims the backdrop, which S would otherwise take."""
        self.decoder.hold_back_s(wanted and step.progress < 0.1)

    def start_from(self, x: Tensor) -> None:
        super().start_from(x)
        self.decoder.start_from(x)

    @abstractmethod
    def posteriors(self, x: Tensor) -> Normal:
        """(P, N, s_dim + z_dim): a new input's environment is unknown, so there is a posterior for each candidate."""

    def hidden(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """What S is read from, and what Z is. They differ on parts, where Z has the surroundings for the subject."""
        if isinstance(self.encoder, RidgeEncoder):
            return self.encoder.for_s_and_z(x)
        hidden = self.encoder(x)
        return hidden, self.encoder.for_z(x) if isinstance(self.encoder, PartsEncoder) else hidden

    def posterior(self, head: Callable[[Tensor], Tensor], hidden: tuple[Tensor, Tensor]) -> Normal:
        """From a head that gives the means of S and Z, and then their log-variances."""
        parameters = head(hidden[0])
        if hidden[1] is not hidden[0]:
            place = torch.arange(parameters.shape[-1], device=parameters.device) % (parameters.shape[-1] // 2)
            parameters = torch.where(place < self.options.s_dim, parameters, head(hidden[1]))
        return gaussian(parameters)

    def to_shared(self, latents: Tensor) -> Tensor:
        """Map (..., P, N, D) draws from `posteriors` into the space that the decoder and classifier read."""
        return latents

    def readout(self, latent: Tensor) -> Tensor:
        """The part of a latent that the classifier sees."""
        return self.split(latent)[0]

    def classify(self, latent: Tensor) -> Tensor:
        return self.classifier(self.readout(latent))

    def split(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        return latent[..., : self.options.s_dim], latent[..., self.options.s_dim :]

    def latent(self, x: Tensor) -> Tensor:
        """One pass, with the environment unknown: the mean of the posteriors' means."""
        return self.to_shared(self.posteriors(x).loc).mean(0)

    def latent_at_home(self, batch: Samples) -> Tensor:
        """One pass over rows of the training environments, using what the method may know of each."""
        return self.latent(batch.x)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.split(self.latent(x))

    def features(self, x: Tensor) -> Tensor:
        return self.readout(self.latent(x))

    def elbo(self, batch: Samples, latent: Tensor, kl: Tensor, offset: Tensor | float = 0) -> dict[str, Tensor]:
        """The negative ELBO of p(x|s,z) p(y|s) at one draw, given each dimension's KL and an offset to the logits."""
        options = self.options
        return {
            "label": options.label_weight * self.label_loss(self.classify(latent) + offset, batch.y).mean(),
            "reconstruction": options.reconstruction_weight * self.decoder.nll(*self.split(latent), batch.x).mean(),
            "KL": options.kl_weight * kl.sum(1).mean(),
        }


class AttributeMethod(LatentMethod):
    """A latent method whose prior is a learned function of the attributes d_s."""

    @abstractmethod
    def prior(self, ds: Tensor) -> Normal:
        """p(s,z|d_s): (N, A) to (N, s_dim + z_dim)."""


def kl_to_unit(q: Normal, mean: Tensor | float = 0.0) -> Tensor:
    """KL(q ‖ N(mean, I)) in each dimension."""
    return 0.5 * (q.scale.square() + (q.loc - mean).square() - 1) - q.scale.log()


def one_hot(index: Tensor, count: int) -> Tensor:
    return (index[:, None] == torch.arange(count, device=index.device)).float()
