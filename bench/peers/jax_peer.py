"""Times the workloads under jax.jit (XLA): jax_peer.py [WORKLOAD...]"""

import sys
from math import factorial

import jax
import jax.numpy as jnp
from jax import Array, lax, nn
from jax.experimental.jet import jet
from timing import cannot_start, report, seconds, steady_us
from workloads import WORKLOADS, Input, find, function_of


def f32(x: Array) -> Array:
    return x.astype(jnp.float32)


def row_mean(x: Array) -> Array:
    return x.mean(-1, keepdims=True)


def rms_norm(x: Array, gain: Array) -> Array:
    return (f32(x) * lax.rsqrt(row_mean(f32(x) ** 2) + 1e-6) * gain).astype(x.dtype)


def bias_gelu(x: Array, bias: Array) -> Array:
    return nn.gelu(x + bias)


def swiglu(x: Array) -> Array:
    gate, up = jnp.split(x, 2, -1)
    return nn.silu(gate) * up


def rope(x: Array, cos: Array, sin: Array) -> Array:
    a, b = jnp.split(f32(x), 2, -1)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1).astype(x.dtype)


def adamw(p: Array, g: Array, m: Array, v: Array) -> tuple[Array, ...]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * jnp.abs(v) + 0.001 * g * g
    return p * 0.9999 - 1e-3 * m / (jnp.sqrt(v) + 1e-8), m, v


def transpose_add(a: Array, b: Array) -> Array:
    return a + b.T


def many_small(*tensors: Array) -> list[Array]:
    return [p - 0.01 * g for p, g in zip(tensors[:100], tensors[100:], strict=True)]


def mse(a: Array, b: Array) -> Array:
    return ((a - b) ** 2).mean()


def column_dot(a: Array, b: Array) -> Array:
    return (f32(a) * f32(b)).sum(0)


def softmax(x: Array) -> Array:
    return nn.softmax(f32(x), -1).astype(x.dtype)


softmax_wide = softmax_narrow = softmax


def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
    return (nn.standardize(f32(x), epsilon=1e-5) * gain + bias).astype(x.dtype)


def add_rms_norm(x: Array, residual: Array, gain: Array) -> tuple[Array, ...]:
    h = x + residual
    return h, rms_norm(h, gain)


def layer_norm_grad(x: Array, dy: Array, gain: Array) -> tuple[Array, ...]:
    centred = f32(x) - row_mean(f32(x))
    rstd = lax.rsqrt(row_mean(centred**2) + 1e-5)
    y, g = centred * rstd, f32(dy) * gain
    dx = rstd * (g - row_mean(g) - y * row_mean(g * y))
    return dx.astype(x.dtype), (dy * y).sum(0), f32(dy).sum(0)


def cross_entropy_grad(logits: Array, labels: Array) -> tuple[Array, ...]:
    log_p = nn.log_softmax(f32(logits), -1)
    hit = jnp.arange(logits.shape[1]) == labels[:, None]
    loss = -jnp.take_along_axis(log_p, labels[:, None], 1)
    return loss, (jnp.exp(log_p) - hit).astype(logits.dtype)


def group_norm_silu(x: Array, gain: Array, bias: Array) -> Array:
    groups = nn.standardize(f32(x).reshape(x.shape[0], 32, -1), epsilon=1e-5)
    return nn.silu(groups.reshape(x.shape) * gain + bias).astype(x.dtype)


def matmul(x: Array, w: Array) -> Array:
    return x @ w.T


def linear_gelu(x: Array, w: Array, bias: Array) -> Array:
    return nn.gelu(x @ w.T + bias)


def gated_mlp(x: Array, gate: Array, up: Array) -> Array:
    return nn.silu(x @ gate.T) * (x @ up.T)


def norm_gemv(x: Array, gain: Array, w: Array) -> Array:
    return rms_norm(x, gain) @ w.T


def attention(q: Array, k: Array, v: Array) -> Array:
    q, k, v = (t.swapaxes(1, 2) for t in (q, k, v))
    out = nn.dot_product_attention(q, k, v, is_causal=True, implementation="cudnn")
    return out.swapaxes(1, 2)


def attention_decode(q: Array, k: Array, v: Array) -> Array:
    # nn.dot_product_attention wants the heads inside the keys, which would cost a copy of the whole cache.
    groups = q.reshape(*k.shape[:2], -1, q.shape[-1])
    scores = jnp.einsum("bhqd,bhkd->bhqk", groups, k, preferred_element_type=jnp.float32)
    weights = nn.softmax(scores * q.shape[-1] ** -0.5).astype(v.dtype)
    return (weights @ v).reshape(q.shape)


def conv_block(x: Array, w1: Array, w2: Array, gain: Array, bias: Array) -> Array:
    h = nn.relu(lax.conv(x, w1, (1, 1), "SAME") * gain + bias)
    h = nn.relu(lax.conv(h, w2, (1, 1), "SAME") + x)
    return lax.reduce_window(h, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")


def max_pool(x: Array) -> Array:
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), ((0, 0), (0, 0), (1, 1), (1, 1)))


def avg_pool(x: Array) -> Array:
    sums = lax.reduce_window(x.astype(jnp.float32), 0.0, lax.add, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return (sums / 4).astype(x.dtype)


def upsample_nearest(x: Array) -> Array:
    return x.repeat(2, 2).repeat(2, 3)


def upsample_bilinear(x: Array) -> Array:
    return jax.image.resize(x, (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]), "bilinear")


def depthwise_conv(x: Array, w: Array) -> Array:
    return lax.conv_general_dilated(x, w, (1, 1), "SAME", feature_group_count=x.shape[1])


def embedding(table: Array, labels: Array) -> Array:
    return table[labels]


def valley(x: Array) -> Array:
    return ((x[1:] - x[:-1] ** 2) ** 2).sum() + jnp.exp(jnp.sin(x).mean())


points_grad = jax.vmap(jax.grad(valley))


@jax.vmap
def points_hvp(x: Array, v: Array) -> Array:
    return jax.jvp(jax.grad(valley), (x,), (v,))[1]


@jax.vmap
def points_taylor(x: Array, v: Array) -> list[Array]:
    value, derivatives = jet(valley, (x,), ([v, *[jnp.zeros_like(v)] * 3],))
    return [term / factorial(k) for k, term in enumerate([value, *derivatives])]


def make(spec: Input, seed: int) -> Array:
    key = jax.random.key(seed)
    if spec.dtype == "label":
        return jax.random.randint(key, spec.shape, 0, int(spec.scale))
    dtype = jnp.bfloat16 if spec.dtype == "bf16" else jnp.float32
    return (jax.random.normal(key, spec.shape) * spec.scale).astype(dtype)


def run(name: str) -> None:
    inputs = [make(spec, seed) for seed, spec in enumerate(find(name).inputs)]
    jax.block_until_ready(inputs)
    compiled = jax.jit(globals()[function_of(name)])
    first = seconds(lambda: compiled(*inputs), jax.block_until_ready)
    steady = steady_us(lambda: compiled(*inputs), jax.block_until_ready)
    report(name, "xla", us=steady, first_s=round(first, 2))


def main() -> None:
    if jax.default_backend() == "cpu":
        cannot_start("JAX finds no CUDA device")
    for name in sys.argv[1:] or WORKLOADS:
        run(name)


if __name__ == "__main__":
    main()
