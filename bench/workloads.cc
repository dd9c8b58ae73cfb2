#include "bench/workloads.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>

#include "bench/derivatives.h"
#include "bench/gpt2.h"
#include "bench/llama.h"
#include "bench/minilm.h"
#include "bench/reference.h"
#include "bench/vision.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;
using st::f32;
using st::Tensor;

Tensor first_half(const Tensor& x) { return st::slice(x, -1, 0, x.shape().back() / 2); }
Tensor second_half(const Tensor& x) { return st::slice(x, -1, x.shape().back() / 2, {}); }
Tensor row_mean(const Tensor& x) { return st::mean(x, -1, true); }

// Negation reads and writes what a copy does, and unlike a copy it cannot be left out.
Tensors copy(const Tensors& in) { return {-in[0]}; }

Tensors bias_gelu(const Tensors& in) { return {st::gelu(in[0] + in[1], st::GeluForm::kTanh)}; }

Tensors swiglu(const Tensors& in) { return {st::silu(first_half(in[0])) * second_half(in[0])}; }

Tensors rope(const Tensors& in) {
  const Tensor x = st::astype(in[0], f32);
  const Tensor a = first_half(x);
  const Tensor b = second_half(x);
  const Tensor& cos = in[1];
  const Tensor& sin = in[2];
  return {st::astype(st::concat({a * cos - b * sin, b * cos + a * sin}, -1), in[0].dtype())};
}

Tensors adamw(const Tensors& in) {
  const Tensor& g = in[1];
  const Tensor m = 0.9 * in[2] + 0.1 * g;
  const Tensor v = 0.999 * st::abs(in[3]) + 0.001 * g * g;
  return {in[0] * 0.9999 - 1e-3 * m / (st::sqrt(v) + 1e-8), m, v};
}

Tensors transpose_add(const Tensors& in) { return {in[0] + st::matrix_transpose(in[1])}; }

Tensors many_small(const Tensors& in) {
  Tensors updated(in.size() / 2);
  for (std::size_t i = 0; i < updated.size(); ++i) updated[i] = in[i] - 0.01 * in[updated.size() + i];
  return updated;
}

Tensors mse(const Tensors& in) { return {st::mean(st::square(in[0] - in[1]))}; }

Tensors column_dot(const Tensors& in) { return {st::sum(st::astype(in[0], f32) * st::astype(in[1], f32), 0)}; }

Tensors softmax(const Tensors& in) { return {st::softmax(in[0], -1)}; }

Tensors add_rms_norm(const Tensors& in) {
  const Tensor h = in[0] + in[1];
  return {h, st::rms_norm(h, in[2], 1e-6)};
}

Tensors layer_norm_grad(const Tensors& in) {
  const Tensor x = st::astype(in[0], f32);
  const Tensor dy = st::astype(in[1], f32);
  const Tensor centred = x - row_mean(x);
  const Tensor rstd = st::rsqrt(row_mean(st::square(centred)) + 1e-5);
  const Tensor y = centred * rstd;
  const Tensor g = dy * in[2];
  const Tensor dx = rstd * (g - row_mean(g) - y * row_mean(g * y));
  return {st::astype(dx, in[0].dtype()), st::sum(dy * y, 0), st::sum(dy, 0)};
}

Tensors cross_entropy_grad(const Tensors& in) {
  const Tensor log_p = st::log_softmax(st::astype(in[0], f32), -1);
  const Tensor hit = st::equal(st::arange(log_p.shape()[1], st::i32), st::expand_dims(in[1], 1));
  const Tensor loss = -st::sum(st::where(hit, log_p, 0), -1, true);
  return {loss, st::astype(st::exp(log_p) - st::astype(hit, f32), in[0].dtype())};
}

Tensors group_norm_silu(const Tensors& in) {
  return {st::silu(st::group_norm(in[0], reference::kGroups, st::reshape(in[1], {-1}), st::reshape(in[2], {-1})))};
}

Tensors matmul(const Tensors& in) { return {st::linear(in[0], in[1])}; }

Tensors linear_gelu(const Tensors& in) { return {st::gelu(st::linear(in[0], in[1], in[2]), st::GeluForm::kTanh)}; }

Tensors gated_mlp(const Tensors& in) { return {st::silu(st::linear(in[0], in[1])) * st::linear(in[0], in[2])}; }

Tensors norm_gemv(const Tensors& in) { return {st::linear(st::rms_norm(in[0], in[1], 1e-6), in[2])}; }

Tensors attention(const Tensors& in) {
  return {st::scaled_dot_product_attention(in[0], in[1], in[2], {.is_causal = true})};
}

Tensors attention_decode(const Tensors& in) {
  return {st::scaled_dot_product_attention(in[0], in[1], in[2], {.enable_gqa = true})};
}

Input weight(std::int64_t rows, std::int64_t columns) { return {{rows, columns}, st::bf16, 0.02}; }

std::vector<Input> small_inputs() {
  constexpr std::int64_t kCount = 100;
  std::vector<Input> inputs(2 * kCount);
  for (std::int64_t i = 0; Input& input : inputs) input = {{256 + 64 * (i++ % kCount)}, f32};
  return inputs;
}

}  // namespace

std::int64_t scaled(std::int64_t extent, double factor) {
  return std::max<std::int64_t>(1, std::llround(static_cast<double>(extent) * factor));
}

std::vector<Workload> workloads(double scale) {
  const auto outer = [&](std::int64_t extent) { return scaled(extent, scale); };
  const auto side = [&](std::int64_t extent) { return scaled(extent, std::sqrt(scale)); };  // One of two that scale.
  const Input rows{{outer(32768), 4096}};
  const Input channels{{4096}};
  const Input params{{outer(1 << 26)}, f32};
  const std::int64_t n = side(8192);
  const Input square{{n, n}, f32};
  const Input angles{{outer(2048), 1, 64}, f32};
  const Input per_channel{{320, 1, 1}};
  const Input heads{{side(4), side(32), side(4096), 128}};
  const Input cache{{side(8), 8, side(8192), 128}};
  std::vector<Workload> all = {
      {kCopy, {{{outer(1 << 28)}, f32}}, copy, reference::copy},
      {"bias_gelu", {rows, channels}, bias_gelu, reference::bias_gelu},
      {"swiglu", {{{outer(16384), 11264}}}, swiglu, reference::swiglu},
      {"rope", {{{8, outer(2048), 32, 128}}, angles, angles}, rope, reference::rope},
      {"adamw", {params, params, params, params}, adamw, reference::adamw},
      {"transpose_add", {square, square}, transpose_add, reference::transpose_add},
      {"many_small", small_inputs(), many_small, reference::many_small},
      {"mse", {params, params}, mse, reference::mse},
      {"column_dot", {rows, rows}, column_dot, reference::column_dot},
      {"softmax", {rows}, softmax, reference::softmax},
      {"softmax_wide", {{{outer(2048), 131072}}}, softmax, reference::softmax},
      {"softmax_narrow", {{{outer(1 << 21), 49}}}, softmax, reference::softmax},
      {"add_rms_norm", {rows, rows, channels}, add_rms_norm, reference::add_rms_norm},
      {"layer_norm_grad", {rows, rows, channels}, layer_norm_grad, reference::layer_norm_grad},
      {"cross_entropy_grad",
       {{{outer(4096), 50257}}, {{outer(4096)}, st::i32, 50257}},
       cross_entropy_grad,
       reference::cross_entropy_grad},
      {"group_norm_silu",
       {{{outer(64), 320, 64, 64}}, per_channel, per_channel},
       group_norm_silu,
       reference::group_norm_silu},
      {"matmul", {{{n, 8192}}, weight(n, 8192)}, matmul, reference::matmul, 2 * n * n * 8192},
      {"linear_gelu",
       {{{side(32768), 1024}}, weight(side(4096), 1024), {{side(4096)}}},
       linear_gelu,
       reference::linear_gelu,
       2 * side(32768) * side(4096) * 1024},
      {"gated_mlp", {{{n, 2048}}, weight(n, 2048), weight(n, 2048)}, gated_mlp, reference::gated_mlp, 4 * n * n * 2048},
      {"norm_gemv", {{{1, 4096}}, channels, weight(outer(28672), 4096)}, norm_gemv, reference::norm_gemv},
      // The mask hides half of each of its two products.
      {"attention",
       {heads, heads, heads},
       attention,
       reference::attention,
       2 * st::element_count(heads.shape) * side(4096)},
      {"attention_decode", {{{side(8), 32, 1, 128}}, cache, cache}, attention_decode, reference::attention_decode},
      minilm_workload("minilm_b1", st::bf16, 1, scale),
      minilm_workload("minilm_b256", st::bf16, 256, scale),
  };
  std::ranges::move(vision_workloads(scale), std::back_inserter(all));
  std::ranges::move(derivative_workloads(scale), std::back_inserter(all));
  all.push_back(gpt2_train_workload(scale));
  std::ranges::move(llama_workloads(scale), std::back_inserter(all));
  return all;
}

}  // namespace bench
