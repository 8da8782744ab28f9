"""The supervised VAE of section 7.10: LaCIM-d_s with p(y|s,z) in place of p(y|s)."""

from torch import Tensor

from lacim_core.data.samples import DataSpec
from lacim_core.methods.lacim.lacim_ds import LacimDs
from lacim_core.methods.options import LatentOptions


class Svae(LacimDs):
    name = "svae"
    title = "sVAE"
    summary = "LaCIM-ds with a classifier that reads both S and Z."
    options_type = LatentOptions

    def __init__(self, spec: DataSpec, options: LatentOptions) -> None:
        super().__init__(spec, options, classifier_inputs=options.s_dim + options.z_dim)

    def readout(self, latent: Tensor) -> Tensor:
        return latent
