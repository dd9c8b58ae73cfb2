"""The words in which each module here lists its cases: `Case("tril", lambda x: x.tril(1), floats(3, 5))`."""

import math
import random
from collections.abc import Callable, Sequence

import torch

# Makes an input from a generator that is seeded by the case's name, so that a new case changes no other.
Maker = Callable[[random.Random], torch.Tensor]


def floats(*shape: int, dtype: torch.dtype = torch.float32, low: float = -2, high: float = 2) -> Maker:
    """Numbers that are uniform between `low` and `high`."""

    def make(generator: random.Random) -> torch.Tensor:
        values = [low + (high - low) * generator.random() for _ in range(math.prod(shape))]
        return torch.tensor(values, dtype=torch.float64).reshape(shape).to(dtype)

    return make


def integers(*shape: int, dtype: torch.dtype = torch.int64, low: int = 0, high: int = 10) -> Maker:
    """Integers from `low` up to, but without, `high`."""
    return lambda generator: floats(*shape, dtype=torch.float64, low=low, high=high)(generator).floor().to(dtype)


class Case:
    """A function from the inputs, each a tensor or a maker of one, to a tensor or several."""

    def __init__(
        self, name: str, function: Callable[..., torch.Tensor | Sequence[torch.Tensor]], *inputs: torch.Tensor | Maker
    ) -> None:
        self.name = name
        self.function = function
        self.inputs = inputs

    def tensors(self) -> dict[str, torch.Tensor]:
        """The inputs and the outputs, under the names that they are stored by."""
        generator = random.Random(self.name)
        inputs = [given if isinstance(given, torch.Tensor) else given(generator) for given in self.inputs]
        result = self.function(*(tensor.clone() for tensor in inputs))  # The function may work in place.
        outputs = [result] if isinstance(result, torch.Tensor) else result
        return {
            f"{self.name}/{role}{index}": tensor.clone(memory_format=torch.contiguous_format)
            for role, group in (("in", inputs), ("out", outputs))
            for index, tensor in enumerate(group)
        }
