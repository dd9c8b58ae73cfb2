"""The small ops that are compositions of primitives. The counterpart is tests/conformance/compositions_test.cc."""

import torch
from torch import Tensor
from torch.nn import functional

from op_cases import Case, floats, integers

SPECIAL = torch.tensor([[0.0, -0.0, torch.nan], [torch.inf, -torch.inf, -1e-6], [-90.0, 90.0, 1.5]])


def rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False) -> Tensor:
    """PyTorch has no such op, so this multiplies the pairs as complex numbers."""
    wide = x.double()
    a, b = (wide[..., ::2], wide[..., 1::2]) if interleaved else wide.chunk(2, -1)
    turned = torch.complex(a, b) * torch.complex(cos.double(), sin.double())
    result = torch.view_as_real(turned).flatten(-2) if interleaved else torch.cat([turned.real, turned.imag], -1)
    return result.to(x.dtype)


def rope_at(x: Tensor, positions: Tensor, base: float = 10000, interleaved: bool = False) -> Tensor:
    width = x.shape[-1]
    angles = positions[..., None] * base ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    return rope(x, angles.cos(), angles.sin(), interleaved)


def einsum(equation: str, *shapes: tuple[int, ...]) -> Case:
    """A case that is named by its equation."""
    return Case(equation, lambda *x: torch.einsum(equation, *x), *(floats(*shape) for shape in shapes))


def fill_view(x: Tensor) -> Tensor:
    x.as_strided((3, 2), (6, 2), 1).fill_(7)
    return x


CASES = [
    Case("index_select", lambda x, i: x.index_select(-2, i), floats(2, 5, 3), integers(7, high=5, dtype=torch.int32)),
    Case("index_select of one", lambda x, i: x.index_select(1, i), floats(2, 5), torch.tensor(3)),
    Case("index_select of none", lambda x, i: x.index_select(0, i), floats(2, 5), integers(0)),
    Case("embedding", functional.embedding, integers(2, 3, high=5), floats(5, 7, dtype=torch.bfloat16)),
    Case("embedding of none", functional.embedding, integers(2, 0), floats(5, 3)),
    Case("split by size", lambda x: x.split(3, -1), floats(3, 7)),
    Case("split by sizes", lambda x: x.split([2, 0, 3], 1), floats(2, 5, 3)),
    Case("split of empty", lambda x: x.split(2), floats(0, 3)),
    Case("chunk into fewer", lambda x: x.chunk(4, -1), floats(2, 5)),
    Case("chunk of empty", lambda x: x.chunk(2, 1), floats(3, 0)),
    Case("unstack", lambda x: x.unbind(-2), floats(2, 3, 5)),
    Case("stack", lambda a, b: torch.stack([a, b, a], -2), floats(3, 5), integers(3, 5, dtype=torch.int8)),
    Case("stack of scalars", lambda x: torch.stack(x.unbind()[::-1]), floats(11)),
    Case("stack of empty", lambda x: torch.stack([x, x], -1), floats(0, 3)),
    Case("tile", lambda x: (x.tile(2), x.tile(2, 1, 3), x.tile(0, 2)), floats(2, 3)),
    Case("repeat", lambda x: (x.repeat_interleave(3, -2), x.repeat_interleave(2)), floats(2, 3, 3)),
    Case("repeat no times", lambda x: x.repeat_interleave(0, 1), floats(2, 3)),
    Case("roll", lambda x: (x.roll(-9, -1), x.roll(4), x.roll(3, 0)), floats(3, 7)),
    Case("roll of axes", lambda x: (x.roll((1, -2, 7, 1), (0, -1, 1, 2)), x.roll((1, 1), (0, 1))), floats(2, 3, 5)),
    Case("roll of empty", lambda x: x.roll((1, 2), (0, 1)), floats(3, 0)),
    Case("tril", lambda x: (x.tril(), x.tril(-2), x.tril(2**40)), floats(2, 3, 5)),
    Case("triu", lambda x: (x.triu(), x.triu(1), x.triu(-3)), integers(5, 3, dtype=torch.int16)),
    Case("triangles of special values", lambda x: (x.tril(), x.triu(1), x.bool().triu()), SPECIAL),
    Case("tril of empty", torch.tril, floats(2, 0, 3)),
    Case("as_strided", lambda x: (x.as_strided((5, 3, 2), (2, 1, 0), 4), x.as_strided((), (), 14)), floats(3, 5)),
    Case("as_strided of nothing", lambda x: x.as_strided((0, 3), (50, 50)), floats(3)),
    Case(
        "copy to a view", lambda x, y: x.as_strided_scatter(y, (2, 3, 2), (1, 11, 4), 5), floats(3, 11), floats(2, 3, 2)
    ),
    Case("copy to a diagonal", lambda x, y: x.diagonal_scatter(y), floats(3, 3), floats(3)),
    Case("copy to a flip", lambda x, y: x.slice_scatter(y.flip(0).expand(2, 3), 1, 0, 5, 2), floats(2, 5), floats(3)),
    Case("fill of a view", fill_view, integers(4, 4, dtype=torch.int8)),
    Case("elu", lambda x: (functional.elu(x), functional.elu(x, -0.3)), SPECIAL),
    Case("elu in f16", lambda x: functional.elu(x, 1.7), floats(3, 7, dtype=torch.float16)),
    Case("pow of floats", lambda a, b: (a**b, a**2.5, 2.5**b), floats(3, 5, low=0.1), floats(5)),
    Case("pow of integers", lambda a, b: (a**b, a**3, 2**b, a**0.5, 1.5**b), integers(2, 5), integers(5, high=6)),
    Case("pow of special values", lambda x: (x**0, x**-2, x**x, 0**x, 1**x, (-2) ** x), SPECIAL),
    Case("elementwise of empty", lambda x: (functional.elu(x), x**2.5, 2**x, functional.dropout(x)), floats(3, 0)),
    Case("dropout of all and none", lambda x: [functional.dropout(x, p, p != 0.5) for p in (1, 0, 0.5)], SPECIAL),
    Case(
        "rope",
        lambda x, cos, sin: (rope(x, cos, sin), rope(x, cos, sin, interleaved=True)),
        floats(2, 3, 2, 6),
        floats(3, 1, 3),
        floats(3, 1, 3),
    ),
    Case("rope in bf16", rope, floats(3, 16, dtype=torch.bfloat16), floats(3, 8), floats(8)),
    Case("rope of empty", rope, floats(0, 4), floats(0, 2), floats(2)),
    Case("rope at positions", lambda x, at: rope_at(x, at + 2, 500, True), floats(2, 3, 10), integers(2, 1)),
    Case("rope from an offset", lambda x: rope_at(x, torch.arange(5) + 7), floats(2, 5, 6)),
    Case("rope in f64", lambda x: rope_at(x, torch.arange(3) + 50000), floats(3, 4, dtype=torch.float64)),
    einsum("ij,jk->ki", (3, 5), (5, 7)),
    einsum("bqhd, bkhd -> bhqk", (2, 3, 2, 5), (2, 2, 2, 5)),
    einsum("abc,cbd", (2, 3, 5), (5, 3, 2)),
    einsum("ba", (2, 3)),
    einsum("aZ,b", (2, 3), (2,)),
    einsum("ii", (5, 5)),
    einsum("iji->ji", (3, 2, 3)),
    einsum("iij,jkk->ik", (3, 3, 2), (2, 3, 3)),
    einsum("bi,bi->b", (3, 7), (3, 7)),
    einsum("ij,k->i", (3, 5), (2,)),
    einsum("ij,j,->i", (3, 5), (5,), ()),
    einsum("...ij,...jk", (2, 1, 2, 3), (3, 3, 2)),
    einsum("i...j,j->...i", (2, 3, 1, 5), (5,)),
    einsum("...i->i", (2, 3, 5)),
    einsum("bij,bjk->bik", (1, 3, 1), (2, 5, 3)),
    einsum("bi,oij,bj->bo", (3, 2), (3, 2, 5), (3, 5)),
    einsum("ab,cd,bc,de->ae", (2, 3), (2, 5), (3, 2), (5, 3)),
    einsum("i,i,ij->j", (3,), (3,), (3, 5)),
    einsum("ik,kj->ij", (3, 0), (0, 2)),
    einsum("ik,kj", (0, 3), (3, 2)),
    einsum("ik,jk->ij", (3, 1), (2, 0)),
    Case("einsum of integers", lambda *x: torch.einsum("ij,kj", *x), integers(3, 5), integers(2, 5)),
]
