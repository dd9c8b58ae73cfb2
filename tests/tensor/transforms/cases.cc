#include "tests/tensor/transforms/cases.h"

#include <algorithm>
#include <cmath>

#include "tensor/ops/recorder.h"

namespace sinter::test {
namespace {

using Cases = std::vector<Case>;
using X = const List&;

Tensor filled_like(const Tensor& x, const Values& values) {
  return tensor_of(values, x.shape(), x.dtype(), x.device());
}

Tensor indices(X x, const Values& values, const Shape& shape) { return tensor_of(values, shape, i64, x[0].device()); }

void add_elementwise(Cases& all) {
  struct Unary {
    const char* name;
    Tensor (*op)(Tensor, Location);
    double low = -2;
    double high = 2;
  };
  const Unary unary[] = {{"negative", negative},
                         {"abs", abs},
                         {"sign", sign},
                         {"square", square},
                         {"reciprocal", reciprocal, 0.5},
                         {"floor", floor},
                         {"ceil", ceil},
                         {"trunc", trunc},
                         {"round", round},
                         {"sqrt", sqrt, 0.5},
                         {"rsqrt", rsqrt, 0.5},
                         {"exp", exp},
                         {"expm1", expm1},
                         {"log", log, 0.5},
                         {"log1p", log1p, -0.5},
                         {"log2", log2, 0.5},
                         {"log10", log10, 0.5},
                         {"sigmoid", sigmoid},
                         {"erf", erf},
                         {"erfc", erfc},
                         {"sin", sin},
                         {"cos", cos},
                         {"tan", tan, -1, 1},
                         {"asin", asin, -0.8, 0.8},
                         {"acos", acos, -0.8, 0.8},
                         {"atan", atan},
                         {"sinh", sinh},
                         {"cosh", cosh},
                         {"tanh", tanh},
                         {"asinh", asinh},
                         {"acosh", acosh, 1.3, 3},
                         {"atanh", atanh, -0.8, 0.8},
                         {"relu", relu},
                         {"silu", silu}};
  for (const Unary& u : unary) {
    all.push_back({u.name, {{{7}, u.low, u.high}}, [u](X x) { return u.op(x[0], Location::current()); }});
  }
  const std::pair<const char*, Tensor (*)(Operand, Operand)> binary[] = {
      {"add", add},         {"subtract", subtract},         {"multiply", multiply},
      {"divide", divide},   {"floor_divide", floor_divide}, {"remainder", remainder},
      {"maximum", maximum}, {"minimum", minimum},           {"hypot", hypot},
      {"atan2", atan2},     {"logaddexp", logaddexp},       {"nextafter", nextafter}};
  for (const auto& [name, op] : binary) {
    all.push_back({name, {{{2, 4}}, {{4}, 0.5, 1}}, [op](X x) { return op(x[0], x[1]); }});
  }
  for (const Op op : {Op::kRoughExp, Op::kRoughSigmoid, Op::kRoughErfc}) {
    all.push_back(
        {std::string(info(op).name), {{{7}}}, [op](X x) { return Recorder(x[0].device(), {}).apply(op, x[0]); }});
  }
  all.insert(all.end(),
             {
                 {"pow", {{{2, 3}, 0.5}, {{3}}}, [](X x) { return pow(x[0], x[1]); }},
                 {"pow_of_numbers",
                  {{{5}, 0.5}},
                  [](X x) { return pow(x[0], 3) + pow(x[0], 0.5) + pow(x[0], -1.7) + pow(2, x[0]); }},
                 {"copysign", {{{8}}, {{8}}}, [](X x) { return copysign(x[0], x[1]); }},
                 {"where", {{{2, 4}}, {{4}}}, [](X x) { return where(x[0] > 0, x[0] * x[1], sin(x[1])); }},
                 {"clip", {{{9}}, {{9}, -1, 0}, {{}, 0.5, 1}}, [](X x) { return clip(x[0], x[1], x[2]); }},
                 {"through_integers", {{{6}}}, [](X x) { return x[0] * astype(astype(x[0] * 3, i32), x[0].dtype()); }},
                 {"fusion_barrier", {{{6}}}, [](X x) { return fusion_barrier(sin(x[0])) * x[0]; }},
                 {"elu", {{{7}}}, [](X x) { return elu(x[0], 0.7); }},
                 {"gelu", {{{7}}}, [](X x) { return gelu(x[0]) + (2 * gelu(x[0], GeluForm::kTanh)); }},
                 {"dropout", {{{9}}}, [](X x) { return dropout(x[0], 0.4, random::key(3)); }},
             });
}

void add_reductions(Cases& all) {
  const Case::Input cube{{2, 3, 5}};
  all.insert(all.end(),
             {
                 {"sum", {cube}, [](X x) { return sum(x[0], {0, 2}); }},
                 {"prod", {{{2, 3, 5}, 0.6, 1.4}}, [](X x) { return prod(x[0], {0, 2}, true); }},
                 {"prod_with_zero",
                  {{{4}}},
                  [](X x) { return prod(x[0] * astype(indices(x, {1, 0, 1, 1}, {4}), x[0].dtype())) + prod(x[0]); }},
                 {"mean", {cube}, [](X x) { return mean(x[0], 1); }},
                 {"var_and_std", {cube}, [](X x) { return var(x[0], 2) + std(x[0], 2, false, 1); }},
                 {"max_and_min", {cube}, [](X x) { return max(x[0], 1) * min(x[0], {0, 1}); }},
                 {"cumsum", {cube}, [](X x) { return cumsum(x[0], 1); }},
                 {"softmax", {cube}, [](X x) { return softmax(x[0], 1); }},
                 {"log_softmax", {cube}, [](X x) { return log_softmax(x[0]); }},
                 {"layer_norm", {cube, {{5}}, {{5}}}, [](X x) { return layer_norm(x[0], x[1], x[2]); }},
                 {"rms_norm", {cube, {{5}}}, [](X x) { return rms_norm(x[0], x[1]); }},
                 {"batch_norm",
                  {cube, {{3}}, {{3}, 0.5}, {{3}}, {{3}}},
                  [](X x) { return batch_norm(x[0], x[1], x[2], x[3], x[4]); }},
                 {"group_norm", {{{2, 4, 3}}, {{4}}, {{4}}}, [](X x) { return group_norm(x[0], 2, x[1], x[2]); }},
                 {"cross_entropy",
                  {{{4, 5}}, {{5}, 0.5}},
                  [](X x) {
                    return cross_entropy(x[0], indices(x, {1, -100, 4, 1}, {4}),
                                         {.weight = x[1], .label_smoothing = 0.1});
                  }},
                 {"soft_cross_entropy", {cube, {{2, 3, 5}, 0, 1}}, [](X x) { return cross_entropy(x[0], x[1]); }},
             });
}

void add_movements(Cases& all) {
  const Case::Input grid{{3, 4}};
  all.insert(
      all.end(),
      {
          {"permute", {{{2, 3, 4}}}, [](X x) { return reshape(permute_dims(x[0], {2, 0, 1}), {8, 3}); }},
          {"broadcast", {{{3, 1}}}, [](X x) { return broadcast_to(x[0], {2, 3, 4}); }},
          {"slices", {{{3, 7}}}, [](X x) { return slice(x[0], 1, 1, 7, 2) * flip(slice(x[0], 1, 2, 5)); }},
          {"split",
           {{{2, 6}}},
           [](X x) {
             const List p = split(x[0], 2, 1);
             return (p[0] * p[2]) + sin(p[1]);
           }},
          {"overlapping_view", {{{12}}}, [](X x) { return as_strided(x[0], {3, 2, 3}, {2, 3, -1}, 3); }},
          {"as_strided_scatter",
           {grid, {{2, 2}}},
           [](X x) { return as_strided_scatter(x[0], x[1], {2, 2}, {4, 2}, 1); }},
          {"tile_repeat_roll", {grid}, [](X x) { return tile(x[0], {1, 2}) * repeat(roll(x[0], 1, 0), 2, 1); }},
          {"concat_and_pad", {grid, {{3, 2}}}, [](X x) { return pad(concat({x[0], x[1], x[0]}, 1), 0, 1, 2, 0.5); }},
          {"triangles", {grid}, [](X x) { return tril(x[0]) + square(triu(x[0], 2)); }},
          {"rope", {{{2, 3, 4}}}, [](X x) { return rope(x[0], {.offset = 2}); }},
          {"take", {grid}, [](X x) { return take(x[0], indices(x, {3, 0, 3, -1, 1, 0}, {2, 3}), 1); }},
          {"embedding", {grid}, [](X x) { return embedding(indices(x, {2, 0, 2, 2}, {4}), x[0]); }},
          {"gather", {grid}, [](X x) { return gather(x[0], 1, indices(x, {3, 3, 0, 1, 2, 1}, {2, 3})); }},
          {"gather_one", {grid}, [](X x) { return gather(x[0], 1, argmax(x[0], 1, true)); }},
          {"scatter", {grid, grid}, [](X x) { return scatter(x[0], 1, indices(x, {3, 0, 3, 1, 2, 0}, {2, 3}), x[1]); }},
          {"scatter_add",
           {grid, grid},
           [](X x) { return scatter_add(x[0], 0, indices(x, {2, 0, 2, 1, 2, 0}, {3, 2}), x[1]); }},
          {"index_add",
           {grid, {{3, 3}}},
           [](X x) { return index_add(x[0], 1, indices(x, {2, 0, 2}, {3}), x[1], -1.5); }},
          {"slice_update", {grid, {{1, 2}}}, [](X x) { return slice_update(x[0], 1, 1, x[1]); }},
          {"sort", {grid}, [](X x) { return sort(x[0], 1, true); }},
          {"top_k", {grid}, [](X x) { return top_k(x[0], 2, 0).values; }},
          {"quantized_linear",
           {{{2, 32}}},
           [](X x) {
             const Tensor weights = sin(reshape(arange(96, f32, x[0].device()), {3, 32}));
             return linear(x[0], quantize(weights, QuantFormat::kQ4_0));
           }},
      });
}

void add_products(Cases& all) {
  const auto attention = [](const AttentionOptions& options) {
    return [options](X x) { return scaled_dot_product_attention(x[0], x[1], x[2], options); };
  };
  const std::vector<Case::Input> heads = {{{2, 3, 4}}, {{2, 5, 4}}, {{2, 5, 2}}};
  all.insert(all.end(),
             {
                 {"matmul", {{{3, 4}}, {{4, 2}}}, [](X x) { return matmul(x[0], x[1]); }},
                 {"batched_matmul", {{{2, 1, 3, 4}}, {{2, 4, 2}}}, [](X x) { return matmul(x[0], x[1]); }},
                 {"matrix_vector", {{{3, 4}}, {{4}}}, [](X x) { return matmul(matmul(x[0], x[1]), x[0]); }},
                 {"linear", {{{2, 3, 4}}, {{2, 4}}, {{2}}}, [](X x) { return linear(x[0], x[1], x[2]); }},
                 {"einsum", {{{3, 3, 2}}, {{2, 4}}}, [](X x) { return einsum("iij,jk->ki", x); }},
                 {"attention", heads, attention({})},
                 {"causal_attention", heads, attention({.is_causal = true, .scale = 0.3})},
                 {"dropped_attention", heads, attention({.dropout_p = 0.3, .dropout_key = random::key(1)})},
                 {"grouped_attention", {{{4, 3, 2}}, {{2, 3, 2}}, {{2, 3, 2}}}, attention({.enable_gqa = true})},
                 {"biased_attention",
                  {{{2, 3, 2}}, {{4, 2}}, {{4, 3}}, {{3, 4}}},
                  [](X x) { return scaled_dot_product_attention(x[0], x[1], x[2], {.attn_mask = x[3]}); }},
                 {"masked_attention",
                  {{{3, 2}}, {{2, 2}}, {{2, 3}}},
                  [](X x) {
                    return scaled_dot_product_attention(x[0], x[1], x[2],
                                                        {.attn_mask = indices(x, {1, 1, 0, 0, 0, 1}, {3, 2}) > 0});
                  }},
             });
}

void add_windows(Cases& all) {
  const Case::Input image{{1, 2, 5, 6}};
  const Case::Input signal{{2, 2, 7}};
  all.insert(
      all.end(),
      {
          {"conv2d",
           {image, {{3, 2, 2, 3}}, {{3}}},
           [](X x) { return conv2d(x[0], x[1], x[2], {.stride = 2, .padding = {0, 1}, .dilation = {2, 1}}); }},
          {"depthwise_conv2d",
           {image, {{4, 1, 3, 3}}},
           [](X x) { return conv2d(x[0], x[1], {}, {.padding = 1, .groups = 2}); }},
          {"conv1d",
           {{{4, 8}}, {{2, 2, 2}}},
           [](X x) { return conv1d(x[0], x[1], {}, {.stride = 3, .padding = 2, .groups = 2}); }},
          {"conv_transpose2d",
           {{{1, 2, 2, 3}}, {{2, 2, 4, 2}}, {{2}}},
           [](X x) { return conv_transpose2d(x[0], x[1], x[2], {.stride = 2, .padding = {1, 0}}); }},
          {"conv_transpose1d",
           {signal, {{2, 3, 2}}},
           [](X x) {
             return conv_transpose1d(x[0], x[1], {}, {.stride = 2, .padding = 1, .output_padding = 2, .dilation = 3});
           }},
          {"max_pool2d",
           {image},
           [](X x) { return max_pool2d(x[0], 3, {.stride = 2, .padding = 1, .ceil_mode = true}); }},
          {"max_pool1d", {signal}, [](X x) { return max_pool1d(x[0], 2, {.stride = 1, .dilation = 2}); }},
          {"avg_pool2d",
           {image},
           [](X x) { return avg_pool2d(x[0], 3, {.stride = 2, .padding = 1, .count_include_pad = false}); }},
          {"adaptive_avg_pool2d", {image}, [](X x) { return adaptive_avg_pool2d(x[0], {3, 4}); }},
          {"upsample_nearest2d", {{{1, 2, 2, 3}}}, [](X x) { return upsample_nearest2d(x[0], {.size = {4, 7}}); }},
          {"upsample_bilinear2d", {{{1, 2, 2, 3}}}, [](X x) { return upsample_bilinear2d(x[0], {.size = {4, 5}}); }},
      });
}

void add_regions(Cases& all) {
  const Case::Input line{{5}};
  all.insert(all.end(), {
                            {"checkpoint",
                             {line, line},
                             [](X x) {
                               return checkpoint([&](const Tensor& y) {
                                 return checkpoint([](const Tensor& z) { return sin(z); })(y * x[1]) * y;
                               })(cos(x[0]));
                             }},
                            {"custom_vjp",
                             {line, {{}}},
                             [](X x) {
                               const auto forward = [&](const Tensor& y) { return exp(y * x[1]); };
                               return custom_vjp(forward, [&](const Tensor&, const Tensor& result, const Tensor& t) {
                                 return t * result * x[1];
                               })(x[0]);
                             }},
                        });
}

}  // namespace

const std::vector<Case>& cases() {
  static const Cases all = [] {
    Cases list;
    for (const auto add : {add_elementwise, add_reductions, add_movements, add_products, add_windows, add_regions})
      add(list);
    return list;
  }();
  return all;
}

List Case::point(std::uint64_t seed, DType dtype, Device device) const {
  List point;
  for (const auto& [shape, low, high] : inputs) {
    Values values = conformance::random_values(element_count(shape), f32, (seed * 8) + point.size());
    for (long double& value : values) value = static_cast<float>(low + ((value + 2) / 4 * (high - low)));
    point.push_back(tensor_of(values, shape, dtype, device));
  }
  return point;
}

Function Case::scalar() const {
  return [function = function](X x) {
    const Tensor y = function(x);
    return sum(sin(y * noise_like(y, 77)));
  };
}

Tensor noise_like(const Tensor& x, std::uint64_t seed) {
  Values values = conformance::random_values(x.size(), f32, seed);
  for (long double& value : values) value /= 2;
  return filled_like(x, values);
}

List noise_like(const List& xs, std::uint64_t seed) {
  List all;
  for (const Tensor& x : xs) all.push_back(noise_like(x, (seed * 8) + all.size()));
  return all;
}

Values difference(const Function& function, const List& point, const List& direction) {
  constexpr double kStep = 0x1p-20;
  const auto at = [&](double t) {
    List moved;
    for (std::size_t i = 0; i < point.size(); ++i) moved.push_back(point[i] + (t * direction[i]));
    return function(moved);
  };
  return interpreted((at(kStep) - at(-kStep)) / (2 * kStep));
}

long double dot(const List& a, const List& b, Values (*read)(const Tensor&)) {
  long double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const Values left = read(a[i]);
    const Values right = read(b[i]);
    for (std::size_t k = 0; k < left.size(); ++k) total += left[k] * right[k];
  }
  return total;
}

testing::AssertionResult are_near(const Values& actual, const Values& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " numbers, and not " << expected.size();
  }
  long double greatest = 0;
  for (const long double value : expected) greatest = std::max(greatest, std::abs(value));
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::isfinite(greatest) && std::abs(actual[i] - expected[i]) <= tolerance * (1 + greatest)) continue;
    return testing::AssertionFailure() << "number " << i << " is " << actual[i] << ", and not " << expected[i];
  }
  return testing::AssertionSuccess();
}

std::int64_t kernels_for(const List& results) {
  const Reference reference(results);
  const std::int64_t before = stats().kernels_launched;
  eval(results).wait();
  const std::int64_t kernels = stats().kernels_launched - before;
  EXPECT_TRUE(reference.matches(results));
  return kernels;
}

DType widest_float() { return properties(default_device()).target.has_f64 ? f64 : f32; }

}  // namespace sinter::test
