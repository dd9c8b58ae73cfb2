"""Losses, optimizers, and gradients at ties. The counterpart is tests/conformance/training_test.cc."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, max_pool1d

from op_cases import Case, floats, integers

TARGETS = torch.tensor([3, -100, 0, 3, 1])
TIES = torch.tensor([0.0, 1.0, 1.0, -1.0, 0.0, 1.0])
OTHERS = torch.tensor([0.0, 1.0, 0.0, 0.0, 2.0, 2.0])


def with_gradients(function: Callable[..., Tensor], **options: Any) -> Callable[..., list[Tensor]]:
    """The result, then the gradients of its sum by the floating inputs."""

    def run(*inputs: Tensor) -> list[Tensor]:
        varied = [x.requires_grad_() for x in inputs if x.is_floating_point()]
        result = function(*inputs, **options)
        return [result.detach(), *torch.autograd.grad(result.sum(), varied, materialize_grads=True)]

    return run


def optimized(optimizer: type, parameter: Tensor, gradients: Tensor, **options: Any) -> Tensor:
    """The parameter after a step for each row of the gradients."""
    steps = optimizer([parameter], lr=0.1, **options)
    for parameter.grad in gradients:
        steps.step()
    return parameter


WEIGHT = torch.tensor([0.5, 2, 1, 3])
STEPS = floats(7), floats(4, 7)

CASES = [
    Case("mean", with_gradients(cross_entropy), floats(5, 4), TARGETS),
    Case("one row", with_gradients(cross_entropy), floats(4), torch.tensor(2)),
    Case("images", with_gradients(cross_entropy, reduction="none"), floats(2, 4, 3, 2), integers(2, 3, 2, high=4)),
    Case(
        "ignoring a class",
        with_gradients(cross_entropy, ignore_index=3, reduction="sum"),
        floats(6, 4),
        integers(6, high=4),
    ),
    Case(
        "weighted and smoothed",
        with_gradients(cross_entropy, weight=WEIGHT, label_smoothing=0.2),
        floats(5, 4),
        TARGETS,
    ),
    Case(
        "probabilities",
        with_gradients(cross_entropy, weight=WEIGHT, label_smoothing=0.2),
        floats(5, 4),
        floats(5, 4, low=0, high=1),
    ),
    Case("all ignored", with_gradients(cross_entropy), floats(2, 4), torch.tensor([-100, -100])),
    Case("a hidden class", with_gradients(cross_entropy), torch.tensor([[1, -torch.inf, 2]]), torch.tensor([2])),
    Case("sgd", partial(optimized, torch.optim.SGD, weight_decay=0.1), *STEPS),
    Case("momentum", partial(optimized, torch.optim.SGD, momentum=0.9), *STEPS),
    Case("nesterov", partial(optimized, torch.optim.SGD, momentum=0.8, nesterov=True, weight_decay=0.1), *STEPS),
    Case("adamw", partial(optimized, torch.optim.AdamW), *STEPS),
    Case(
        "adamw with options", partial(optimized, torch.optim.AdamW, betas=(0.0, 0.9), eps=0.1, weight_decay=0.5), *STEPS
    ),
    Case("max", with_gradients(torch.amax), TIES),
    Case("max_pool", with_gradients(lambda x: max_pool1d(x[None], 3)), TIES),
    Case("prod", with_gradients(torch.prod), TIES[:4]),
    Case("std", with_gradients(torch.std), TIES[1:3]),
    *(Case(op.__name__, with_gradients(op), TIES) for op in (torch.abs, torch.relu, torch.sqrt)),
    Case("clip", with_gradients(lambda x: x.clip(0, 1)), TIES),
    *(
        Case(op.__name__, with_gradients(op), TIES, OTHERS)
        for op in (torch.maximum, torch.minimum, torch.pow, torch.atan2, torch.hypot, torch.copysign, torch.logaddexp)
    ),
]
