"""The default backbone's forward pass (Oquab et al., 2023), called as transformers' models are.

Importing transformers takes longer than all the rest of a command. A test holds this to that library's outputs.
"""

from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

# Parts of the names in the published weights, and what they are called here.
_RENAMED = {
    "embeddings.patch_embeddings.": "",
    "embeddings.": "",
    "encoder.layer.": "blocks.",
    "attention.attention.": "",
    "attention.output.": "",
    "mlp.": "",
    ".lambda1": "",
}


class Output(NamedTuple):
    last_hidden_state: Tensor  # (N, 1 + P, D), the class token first
    attentions: tuple[Tensor]  # (N, heads, 1 + P, 1 + P), of the last block only


class Block(nn.Module):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        width, inner = config.hidden_size, int(config.mlp_ratio * config.hidden_size)
        self.heads = config.num_attention_heads
        self.norm1, self.norm2 = (nn.LayerNorm(width, config.layer_norm_eps) for _ in range(2))
        self.query, self.key, self.value, self.dense = (nn.Linear(width, width) for _ in range(4))
        self.fc1, self.fc2 = nn.Linear(width, inner), nn.Linear(inner, width)
        self.layer_scale1, self.layer_scale2 = (nn.Parameter(torch.empty(width)) for _ in range(2))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.norm1(tokens)
        query, key, value = (
            layer(normed).unflatten(2, (self.heads, -1)).transpose(1, 2) for layer in (self.query, self.key, self.value)
        )
        attention = (query @ key.transpose(2, 3) * query.shape[3] ** -0.5).softmax(3)
        tokens = tokens + self.layer_scale1 * self.dense((attention @ value).transpose(1, 2).flatten(2))
        tokens = tokens + self.layer_scale2 * self.fc2(functional.gelu(self.fc1(self.norm2(tokens))))
        return tokens, attention


class Dinov2(nn.Module):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.config, width = config, config.hidden_size
        self.side = config.image_size // config.patch_size  # of the grid that its positions were learned on
        self.projection = nn.Conv2d(3, width, config.patch_size, config.patch_size)
        self.cls_token = nn.Parameter(torch.empty(1, 1, width))
        self.position_embeddings = nn.Parameter(torch.empty(1, 1 + self.side**2, width))
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.num_hidden_layers))
        self.layernorm = nn.LayerNorm(width, config.layer_norm_eps)

    def forward(self, pixel_values: Tensor, output_attentions: bool = True) -> Output:
        maps = self.projection(pixel_values)
        tokens = torch.cat([self.cls_token.expand(maps.shape[0], -1, -1), maps.flatten(2).transpose(1, 2)], 1)
        tokens = tokens + self._positions(maps.shape[2:])
        for block in self.blocks:
            tokens, attention = block(tokens)
        return Output(self.layernorm(tokens), (attention,))

    def _positions(self, grid: torch.Size) -> Tensor:
        learned = self.position_embeddings[:, 1:].reshape(1, self.side, self.side, -1).permute(0, 3, 1, 2)
        resized = functional.interpolate(learned, grid, mode="bicubic")
        return torch.cat([self.position_embeddings[:, :1], resized.flatten(2).transpose(1, 2)], 1)


def suits(config: Mapping[str, Any]) -> bool:
    form = [config.get(key) for key in ("architectures", "hidden_act", "qkv_bias", "use_swiglu_ffn")]
    return form == [["Dinov2Model"], "gelu", True, False]


def load(config: Mapping[str, Any], weights: Path) -> Dinov2:
    with torch.device("meta"):
        network = Dinov2(SimpleNamespace(**config))
    tensors = safetensors.torch.load(weights.read_bytes())
    own = {_renamed(name): value.float() for name, value in tensors.items() if "mask_token" not in name}
    network.load_state_dict(own, assign=True)
    return network


def _renamed(name: str) -> str:
    for theirs, ours in _RENAMED.items():
        name = name.replace(theirs, ours)
    return name
