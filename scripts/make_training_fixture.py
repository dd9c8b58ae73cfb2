#!/usr/bin/env python3
"""Stores the first losses of a small GPT that PyTorch trains with AdamW, and the start that they follow from.

The file is tests/examples/data/training.safetensors. Needs the packages torch and safetensors.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn

PATH = Path(__file__).resolve().parent.parent / "tests/examples/data/training.safetensors"
# tests/examples/train_test.cc has the same.
VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS = 23, 12, 16, 2, 2
STEPS, BATCH, RATE = 20, 4, 0.01


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.query_key_value = nn.Linear(WIDTH, 3 * WIDTH)
        self.projection = nn.Linear(WIDTH, WIDTH)
        self.mlp_norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.query_key_value(self.attention_norm(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.projection(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.mlp_norm(x)), approximate="tanh"))


class Gpt(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(VOCABULARY, WIDTH) / 4)
        self.positions = nn.Parameter(torch.randn(CONTEXT, WIDTH) / 4)
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, ids: Tensor) -> Tensor:
        logits = self.norm(self.blocks(self.tokens[ids[:, :-1]] + self.positions)) @ self.tokens.T
        return F.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = Gpt()
    tensors = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    # Each token is one or two above the last, so there is something to learn.
    batches = torch.randint(1, 3, (STEPS, BATCH, CONTEXT + 1)).cumsum(2)
    batches = (batches + torch.randint(VOCABULARY, (STEPS, BATCH, 1))) % VOCABULARY
    optimizer = torch.optim.AdamW(model.parameters(), RATE)
    losses = []
    for ids in batches:
        optimizer.zero_grad()
        loss = model(ids)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    tensors |= {"batches": batches, "losses": torch.tensor(losses)}
    save_file(tensors, PATH, {"source": f"Computed by PyTorch {torch.__version__}"})
    print(f"{PATH.name}: the loss goes from {losses[0]:.4f} to {losses[-1]:.4f}")


if __name__ == "__main__":
    main()
