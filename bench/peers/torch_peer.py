"""Times the workloads in PyTorch, eager and compiled: torch_peer.py [WORKLOAD...]

These functions also define what each workload computes. `us` is the better of plain calls
and CUDA-graph replay; `plain_us` is the former; `first_s` is the first call, with compilation.
"""

import os
import sys
from functools import partial

import torch
import torch.nn.functional as F
from timing import Call, cannot_start, report, seconds, steady_us
from torch import Tensor
from torch.func import grad, jvp, vmap
from workloads import WORKLOADS, Input, find, function_of

EAGER_ONLY = os.environ.get("SINTER_BENCH_EAGER") == "1"  # scripts/bench --eager sets it.


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(x + bias, approximate="tanh")


def swiglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.float().chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)


def adamw(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v.abs() + 0.001 * g * g
    return p * 0.9999 - 1e-3 * m / (v.sqrt() + 1e-8), m, v


def transpose_add(a: Tensor, b: Tensor) -> Tensor:
    return (a + b.T).contiguous()


def many_small(*tensors: Tensor) -> list[Tensor]:
    return [p - 0.01 * g for p, g in zip(tensors[:100], tensors[100:], strict=True)]


def mse(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().mean()


def column_dot(a: Tensor, b: Tensor) -> Tensor:
    return (a.float() * b.float()).sum(0)


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)


softmax_wide = softmax_narrow = softmax


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, gain.shape, gain, bias)


def add_rms_norm(x: Tensor, residual: Tensor, gain: Tensor) -> tuple[Tensor, ...]:
    h = x + residual
    return h, F.rms_norm(h, gain.shape, gain, 1e-6)


def layer_norm_grad(x: Tensor, dy: Tensor, gain: Tensor) -> tuple[Tensor, ...]:
    centred = x.float() - x.float().mean(-1, keepdim=True)
    rstd = (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt()
    y, g = centred * rstd, dy.float() * gain
    dx = rstd * (g - g.mean(-1, keepdim=True) - y * (g * y).mean(-1, keepdim=True))
    return dx.to(x.dtype), (dy * y).sum(0), dy.float().sum(0)


def cross_entropy_grad(logits: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    log_p = logits.float().log_softmax(-1)
    hit = torch.arange(logits.shape[1], device=logits.device) == labels[:, None]
    loss = -log_p.gather(1, labels[:, None].long())
    return loss, (log_p.exp() - hit.float()).to(logits.dtype)


def group_norm_silu(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return F.silu(F.group_norm(x, 32, gain.flatten(), bias.flatten()))


def matmul(x: Tensor, w: Tensor) -> Tensor:
    return x @ w.T


def linear_gelu(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(F.linear(x, w, bias), approximate="tanh")


def gated_mlp(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(x @ gate.T) * (x @ up.T)


def norm_gemv(x: Tensor, gain: Tensor, w: Tensor) -> Tensor:
    return F.rms_norm(x, gain.shape, gain, 1e-6) @ w.T


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def attention_decode(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def conv_block(x: Tensor, w1: Tensor, w2: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    h = (F.conv2d(x, w1, padding=1) * gain + bias).relu()
    return F.max_pool2d((F.conv2d(h, w2, padding=1) + x).relu(), 2)


def max_pool(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 3, stride=2, padding=1)


def avg_pool(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 2)


def upsample_nearest(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="nearest")


def upsample_bilinear(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


def depthwise_conv(x: Tensor, w: Tensor) -> Tensor:
    return F.conv2d(x, w, padding=1, groups=x.shape[1])


def embedding(table: Tensor, labels: Tensor) -> Tensor:
    return F.embedding(labels, table)


def valley(x: Tensor) -> Tensor:
    return (x[1:] - x[:-1].square()).square().sum() + x.sin().mean().exp()


def points_grad(x: Tensor) -> Tensor:
    return vmap(grad(valley))(x)


def points_hvp(x: Tensor, v: Tensor) -> Tensor:
    return jvp(points_grad, (x,), (v,))[1]


def coefficients(x: Tensor, v: Tensor, count: int) -> list[Tensor]:
    """PyTorch has no series, so its tangents are nested."""
    if count == 1:
        return [vmap(valley)(x)]
    lower, slopes = jvp(partial(coefficients, v=v, count=count - 1), (x,), (v,))
    return [*lower, slopes[-1] / (count - 1)]


def points_taylor(x: Tensor, v: Tensor) -> list[Tensor]:
    return coefficients(x, v, 5)


def make(spec: Input) -> Tensor:
    if spec.dtype == "label":
        return torch.randint(int(spec.scale), spec.shape, device="cuda", dtype=torch.int32)
    dtype = torch.bfloat16 if spec.dtype == "bf16" else torch.float32
    return (torch.randn(spec.shape, device="cuda") * spec.scale).to(dtype)


def wait(_: object) -> None:
    torch.cuda.synchronize()


def measure(name: str, peer: str, call: Call) -> None:
    first = seconds(call, wait)
    torch.cuda.reset_peak_memory_stats()
    bytes_before = torch.cuda.memory_allocated()
    call()
    peak_bytes = torch.cuda.max_memory_allocated() - bytes_before
    plain = steady_us(call, wait)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    best = min(plain, steady_us(graph.replay, wait))
    report(name, peer, us=best, plain_us=plain, first_s=round(first, 2), peak_bytes=peak_bytes)


def run(name: str) -> None:
    function, workload = globals()[function_of(name)], find(name)
    inputs = [make(spec) for spec in workload.inputs]
    measure(name, "torch", lambda: function(*inputs))
    if EAGER_ONLY:
        return
    torch.compiler.reset()
    mode = "max-autotune-no-cudagraphs" if workload.flops else None
    compiled = torch.compile(function, mode=mode, dynamic=False)
    measure(name, "inductor", lambda: compiled(*inputs))


def main() -> None:
    if not torch.cuda.is_available():
        cannot_start("PyTorch finds no CUDA device")
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    source = torch.randn(1 << 28, device="cuda")
    target = torch.empty_like(source)
    copy_us = steady_us(lambda: target.copy_(source), wait)
    report("copy", "limit", gb_per_s=round(2 * source.nbytes / copy_us / 1e3))
    if not EAGER_ONLY:
        torch.compile(lambda x: x.sin() + 1)(source[:8])  # keeps Inductor's start-up out of first_s
    for name in sys.argv[1:] or WORKLOADS:
        run(name)


if __name__ == "__main__":
    main()
