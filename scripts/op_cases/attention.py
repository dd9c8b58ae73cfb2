"""scaled_dot_product_attention. The counterpart is tests/conformance/attention_test.cc."""

from functools import partial

import torch
from torch.nn.functional import scaled_dot_product_attention as attend

from op_cases import Case, floats

# The second query sees no key.
VISIBLE = torch.tensor([[1, 0, 1], [0, 0, 0], [0, 1, 1], [1, 1, 1], [0, 0, 1]], dtype=torch.bool)
BIAS = torch.where(VISIBLE, torch.arange(3.0), -torch.inf)

CASES = [
    Case("plain", attend, floats(2, 5, 3), floats(2, 7, 3), floats(2, 7, 2)),
    Case("scaled in f64", partial(attend, scale=-0.7), *(floats(5, 3, dtype=torch.float64) for _ in range(3))),
    Case("causal with more keys", partial(attend, is_causal=True), floats(5, 3), floats(7, 3), floats(7, 2)),
    Case("causal with fewer keys", partial(attend, is_causal=True), floats(7, 3), floats(5, 3), floats(5, 2)),
    Case("masked", attend, floats(2, 5, 3), floats(2, 3, 3), floats(2, 3, 2), VISIBLE),
    Case("biased", attend, floats(2, 5, 3), floats(2, 3, 3), floats(2, 3, 2), BIAS),
    Case("grouped", partial(attend, enable_gqa=True), floats(2, 6, 5, 3), floats(2, 2, 7, 3), floats(2, 3, 7, 2)),
    Case("broadcast", attend, floats(2, 1, 5, 3), floats(3, 7, 3), floats(1, 7, 2)),
    Case("one key", attend, floats(5, 3), floats(1, 3), floats(1, 2)),
    Case("no key", attend, floats(5, 3), floats(0, 3), floats(0, 2)),
    Case("no query", attend, floats(0, 3), floats(7, 3), floats(7, 2)),
]
