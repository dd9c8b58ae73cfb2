"""Times the small graphs of sinter-host-bench in PyTorch eager: torch_host.py [DEVICE]

The tensors are so small that the time is the host's. The device is the CPU unless one is named.
"""

import sys

import torch
import torch.nn.functional as F
from timing import Call, report, steady_us
from torch import Tensor


def graphs(device: torch.device) -> dict[str, Call]:
    x, y, row, matrix = (torch.full(shape, 0.03125, device=device) for shape in [(4, 16), (4, 16), (16,), (16, 16)])

    def softmax() -> Tensor:
        weights = torch.exp(x - x.amax(-1, keepdim=True))
        return weights / weights.sum(-1, keepdim=True)

    def mlp() -> Tensor:
        normed = F.layer_norm(x, (16,), row, row)
        return x + F.linear(F.gelu(F.linear(normed, matrix, row)), matrix)

    return {
        "one_op": lambda: x + y,
        "pointwise": lambda: torch.tanh(torch.relu(x * y + row) * 0.5 - x) * y + 1,
        "softmax": softmax,
        "mlp": mlp,
    }


def main() -> None:
    device = torch.device(sys.argv[1] if len(sys.argv) > 1 else "cpu")
    torch.set_num_threads(1)  # Waking a pool would only slow tensors of this size.

    def wait(_: object) -> None:
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    with torch.inference_mode():
        for name, call in graphs(device).items():
            report(name, "eager", us=steady_us(call, wait))


if __name__ == "__main__":
    main()
