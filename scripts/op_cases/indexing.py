"""Reading and writing by index, running sums, and sorting. The counterpart is tests/conformance/indexing_test.cc."""

import torch
from torch import Tensor

from op_cases import Case, floats, integers

SPECIAL = torch.tensor([1.5, torch.nan, 0.0, -torch.inf, -0.0, -torch.nan, torch.inf, -1e-30, 0.0, 1.5, -2.0])


def slice_update(x: Tensor, axis: int, start: int, update: Tensor) -> Tensor:
    x.narrow(axis, start, update.shape[axis]).copy_(update)
    return x


def sort(x: Tensor, axis: int, descending: bool = False) -> tuple[Tensor, Tensor]:
    return torch.sort(x, dim=axis, descending=descending, stable=True)


# On one thread of the CPU, PyTorch's scatter also lets the last of equal indices win.
CASES = [
    Case("gather", lambda x, i: x.gather(-2, i), floats(3, 5, 7), integers(2, 9, 5, high=5)),
    Case("gather of none", lambda x, i: x.gather(1, i), floats(3, 0), integers(2, 0)),
    Case("scatter", lambda x, i, s: x.scatter(-2, i, s), floats(3, 5, 7), integers(2, 9, 5, high=5), floats(3, 11, 5)),
    Case("scatter of a number", lambda x, i: x.scatter(1, i, -7), integers(3, 5), integers(3, 1, high=5)),
    Case("scatter of none", lambda x, i, s: x.scatter(0, i, s), floats(3, 5), integers(0, 5), floats(0, 5)),
    Case(
        "scatter_add",
        lambda x, i, s: x.scatter_add(-2, i, s),
        floats(3, 5, 7),
        integers(2, 9, 5, high=5),
        floats(3, 11, 5),
    ),
    Case("histogram", lambda x, i: x.scatter_add(0, i, torch.ones_like(i)), integers(7), integers(45, high=7)),
    Case(
        "scatter_add of booleans",
        lambda x, i, s: x.scatter_add(0, i, s),
        torch.tensor([False, False, True, False]),
        torch.tensor([3, 0, 2, 3, 0, 3]),
        torch.tensor([True, False, False, True, False, False]),
    ),
    Case(
        "index_add",
        lambda x, i, s: x.index_add(-2, i, s, alpha=-0.5),
        floats(3, 5, 7),
        integers(9, high=5, dtype=torch.int32),
        floats(3, 9, 7),
    ),
    Case("index_add of one", lambda x, i, s: x.index_add(1, i, s), floats(3, 5), torch.tensor(3), floats(3, 1)),
    Case("index_add of none", lambda x, i, s: x.index_add(0, i, s), floats(3, 5), integers(0), floats(0, 5)),
    Case("slice_update", lambda x, u: slice_update(x, -2, 1, u), floats(3, 5, 7), floats(3, 3, 7)),
    Case("slice_update from the end", lambda x, u: slice_update(x, 1, -4, u), floats(3, 5, 7), floats(1, 3, 7)),
    Case("slice_update of none", lambda x, u: slice_update(x, 1, 5, u), floats(3, 5), floats(3, 0)),
    Case("cumsum", lambda x: [x.cumsum(axis) for axis in (-1, 1, 0)], floats(1, 5, 7)),
    Case("cumsum of integers", lambda x: x.cumsum(1), integers(3, 7, dtype=torch.int8, low=100, high=128)),
    Case("cumsum of bf16", lambda x: x.cumsum(0), floats(301, dtype=torch.bfloat16, low=1)),
    Case("cumsum of special values", lambda x: x.cumsum(0), torch.tensor([1, torch.inf, 2, -torch.inf, 3])),
    Case("cumsum of empty", lambda x: [x.cumsum(0), x.cumsum(1)], integers(3, 0, dtype=torch.int32)),
    Case("sort", lambda x: [*sort(x, -2), *sort(x, 0)], floats(1, 9, 5)),
    Case("sort of ties", lambda x: [*sort(x, -1), *sort(x, -1, True)], integers(3, 71, low=-4, high=4)),
    Case("sort of special values", lambda x: [*sort(x, 0), *sort(x, 0, True)], SPECIAL),
    Case("sort of empty", lambda x: [*sort(x, 0), *sort(x, 1)], floats(3, 0)),
    Case("top_k", lambda x: [*x.topk(3, -2), *x.topk(9, 1, largest=False)], floats(1, 9, 5)),
    Case("top_k of none", lambda x: x.topk(0), floats(3, 5)),
]
