"""Fold batch normalisation into the convolution before it, for a network that is only run."""

from copy import deepcopy
from typing import TypeVar

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.conv import _ConvNd
from torch.nn.utils.fusion import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)


def folded(network: Network) -> Network:
    """A copy that gives the same outputs. `network` must be in evaluation mode."""
    network = deepcopy(network)
    for layers in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index in range(len(layers) - 1):
            convolution, norm = layers[index], layers[index + 1]
            if isinstance(convolution, _ConvNd) and isinstance(norm, _BatchNorm):
                layers[index], layers[index + 1] = (
                    fuse_conv_bn_eval(convolution, norm, convolution.transposed),
                    nn.Identity(),
                )
    return network.requires_grad_(False)
