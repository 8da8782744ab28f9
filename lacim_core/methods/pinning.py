"""Put a solved head into a method, and keep it there while the steps train Z and the decoder."""

import torch
from torch import nn

from lacim_core.methods.base import Method
from lacim_core.networks.features import PartsEncoder
from lacim_core.shortcuts.cure import Cures
from lacim_core.shortcuts.heads import Head


class Pinned:
    """S begins with the head's scores, and the classifier reads only those. So the model answers as the head does."""

    def __init__(self, method: Method, cures: Cures, head: Head) -> None:
        assert isinstance(method.encoder, PartsEncoder)
        width, classes = head.weight.shape
        method.encoder.mean[:width], method.encoder.spread[:width] = cures.mean, cures.spread
        readers, added = method.s_layers()
        size = method.classifier.in_features if isinstance(method.classifier, nn.Linear) else classes
        weight, bias = cures.reading_of_s(head, size).T, torch.cat([head.bias, torch.zeros(size - classes)])
        self._layers = [(layer, weight / method.gain, bias) for layer in readers]
        self._layers += [(layer, torch.zeros(size, size), torch.zeros(size)) for layer in added]
        if isinstance(method.classifier, nn.Linear):
            self._layers.append((method.classifier, torch.eye(classes, size), torch.zeros(classes)))
        method.encoder.is_solved = True
        self.restore()

    @torch.no_grad()
    def restore(self) -> None:
        for index, (layer, weight, bias) in enumerate(self._layers):
            weight, bias = weight.to(layer.weight.device), bias.to(layer.weight.device)
            self._layers[index] = layer, weight, bias
            layer.weight[: len(weight)].zero_()[:, : weight.shape[1]] = weight
            layer.bias[: len(bias)].copy_(bias)
