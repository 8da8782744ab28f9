"""The options that every method takes, and those of a method with a decoder."""

from dataclasses import dataclass

from lacim_core import networks
from lacim_core.config.options import option
from lacim_core.networks import backbones
from lacim_core.networks.family import DECODERS

SELECTION_RULES = {
    "last": "last step",
    "worst-group": "best worst group in validation",
    "oracle": "oracle: chosen on test data",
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
