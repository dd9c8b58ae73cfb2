"""A decoding step of a Llama with random weights and a static cache. The default sizes are those of Llama 3 8B."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CONTEXT = 512
HEAD = 128
GROUP = 4  # The query heads that share a head of keys and values.


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.float().chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)


class Layer(nn.Module):
    def __init__(self, width: int, mlp_width: int) -> None:
        super().__init__()
        self.heads = [width // HEAD, width // HEAD // GROUP, width // HEAD // GROUP]
        self.attention_norm = nn.RMSNorm(width, 1e-5)
        self.query_key_value = nn.Linear(width, HEAD * sum(self.heads), bias=False)
        self.output = nn.Linear(width, width, bias=False)
        self.mlp_norm = nn.RMSNorm(width, 1e-5)
        self.gate_up = nn.Linear(width, 2 * mlp_width, bias=False)
        self.down = nn.Linear(mlp_width, width, bias=False)
        self.keys = nn.Buffer(torch.randn(1, self.heads[1], CONTEXT, HEAD))
        self.values = nn.Buffer(torch.randn(1, self.heads[2], CONTEXT, HEAD))

    def forward(self, x: Tensor, position: Tensor, cos: Tensor, sin: Tensor, is_seen: Tensor) -> Tensor:
        q, k, v = self.query_key_value(self.attention_norm(x)).view(1, -1, 1, HEAD).split(self.heads, 1)
        self.keys.index_copy_(2, position, rotate(k, cos, sin))
        self.values.index_copy_(2, position, v)
        # A group's heads go as so many queries of one head, which spares copying the cache for each.
        queries = rotate(q, cos, sin).view(1, -1, GROUP, HEAD)
        x = x + self.output(F.scaled_dot_product_attention(queries, self.keys, self.values, is_seen).reshape(1, -1))
        gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, -1)
        return x + self.down(F.silu(gate) * up)


class Llama(nn.Module):
    def __init__(self, vocabulary: int = 128256, width: int = 4096, mlp_width: int = 14336, layers: int = 32) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(vocabulary, width)
        self.layers = nn.ModuleList(Layer(width, mlp_width).bfloat16() for _ in range(layers))
        self.norm = nn.RMSNorm(width, 1e-5)
        self.output = nn.Linear(width, vocabulary, bias=False)
        self.bfloat16().eval()

    def forward(self, token: Tensor, position: Tensor) -> Tensor:
        angles = position * 500000.0 ** (-torch.arange(0, HEAD, 2, device=token.device) / HEAD)
        cos, sin = angles.cos(), angles.sin()
        is_seen = (torch.arange(CONTEXT, device=token.device) <= position).view(1, 1, 1, -1)
        x = self.embeddings(token)
        for layer in self.layers:
            x = layer(x, position, cos, sin, is_seen)
        return self.output(self.norm(x)).argmax(-1)
