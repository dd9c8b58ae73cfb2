#include "tests/random_graphs/forms.h"

#include <algorithm>

#include "absl/strings/str_split.h"

namespace sinter::test {

// NOLINTBEGIN(bugprone-macro-parentheses, misc-unused-parameters): a form is its own text, and names what it needs.
#define FORM(needs, ...)                                                                                         \
  Form {                                                                                                         \
    #__VA_ARGS__, Needs::needs,                                                                                  \
        []([[maybe_unused]] const Tensor& a, [[maybe_unused]] const Tensor& b, [[maybe_unused]] const Tensor& c, \
           const Choices& choices) -> Tensor {                                                                   \
          [[maybe_unused]] const auto& [axis, other, i, j, k, shape, axes, dtype, flag, number, seed] = choices; \
          return __VA_ARGS__;                                                                                    \
        }                                                                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses, misc-unused-parameters)

const Form kRandomInput = FORM(kInput, random_tensor(shape, dtype, seed));
const Form kRangedInput = FORM(kInput, random_tensor(shape, dtype, seed, double(i), double(j)));
const Form kSpecialInput = FORM(kInput, special_tensor(shape, dtype, seed, j));

namespace {

constexpr Form kSources[] = {
    FORM(kSource, full(shape, j, dtype)),
    FORM(kSource, full(shape, number)),
    FORM(kSource, zeros(shape, dtype)),
    FORM(kSource, ones(shape, dtype)),
    FORM(kSource, astype(reshape(arange(element_count(shape)), shape), dtype)),
    FORM(kSource, reshape(linspace(-1, j, element_count(shape), dtype), shape)),
    FORM(kSource, random::uniform(shape, random::key(seed), dtype)),
    FORM(kSource, random::normal(shape, random::key(seed), dtype)),
    FORM(kSource, eye(k, j + k, j - 2, dtype)),
};

constexpr Form kArithmetic[] = {
    FORM(kNothing, -a),
    FORM(kNothing, abs(a)),
    FORM(kNothing, sign(a)),
    FORM(kNothing, square(a)),
    FORM(kNothing, positive(a)),
    FORM(kNothing, multiply(a, j)),
    FORM(kNothing, a + number),
    FORM(kNothing, multiply(a, number)),
    FORM(kNothing, number - a),
    FORM(kNothing, a / number),
    FORM(kNothing, floor_divide(a, k)),
    FORM(kNothing, remainder(a, -j)),
    FORM(kNothing, pow(a, j)),
    FORM(kNothing, clip(a, -1, j)),
    FORM(kNothing, relu(a)),
    FORM(kNothing, astype(a, dtype)),
    FORM(kNothing, astype(astype(a, dtype), a.dtype())),
    FORM(kNothing, fusion_barrier(a)),
    FORM(kNothing, stop_gradient(a)),
    FORM(kNothing, zeros_like(a) + a),
    FORM(kNothing, ones_like(a, dtype) * a),
    FORM(kNothing, full_like(a, j) - a),
    FORM(kNothing, custom_vjp([](Tensor t) { return t * 2; }, [](Tensor, Tensor, Tensor g) { return g + g; })(a)),
    FORM(kNothing, dropout(a, 0.25, random::key(seed))),
    FORM(kWholeBlocks, dequantize(quantize(pad(a, -1, 0, i), flag ? QuantFormat::kQ8_0 : QuantFormat::kQ4_0))),
};

constexpr Form kPairs[] = {
    FORM(kPartners, a + b),
    FORM(kPartners, b - a),
    FORM(kPartners, multiply(a, b)),
    FORM(kPartners, (a * b) + c),
    FORM(kPartners, (a * b) - (a * c)),
    FORM(kPartners, a / b),
    FORM(kPartners, maximum(a, b)),
    FORM(kPartners, minimum(a, b)),
    FORM(kPartners, where(a < b, a, c)),
    FORM(kPartners, where(astype(b, boolean), a, number)),
    FORM(kPartners, clip(a, b, c)),
};

constexpr Form kMath[] = {
    FORM(kNothing, reciprocal(a)),
    FORM(kNothing, floor(a)),
    FORM(kNothing, ceil(a)),
    FORM(kNothing, trunc(a)),
    FORM(kNothing, round(a)),
    FORM(kNothing, sqrt(a)),
    FORM(kNothing, rsqrt(a)),
    FORM(kNothing, exp(a)),
    FORM(kNothing, expm1(a)),
    FORM(kNothing, log(a)),
    FORM(kNothing, log1p(a)),
    FORM(kNothing, log2(a)),
    FORM(kNothing, log10(a)),
    FORM(kNothing, sigmoid(a)),
    FORM(kNothing, erf(a)),
    FORM(kNothing, erfc(a)),
    FORM(kNothing, sin(a)),
    FORM(kNothing, cos(a)),
    FORM(kNothing, tan(a)),
    FORM(kNothing, asin(a)),
    FORM(kNothing, acos(a)),
    FORM(kNothing, atan(a)),
    FORM(kNothing, sinh(a)),
    FORM(kNothing, cosh(a)),
    FORM(kNothing, tanh(a)),
    FORM(kNothing, asinh(a)),
    FORM(kNothing, acosh(a)),
    FORM(kNothing, atanh(a)),
    FORM(kNothing, silu(a)),
    FORM(kNothing, gelu(a)),
    FORM(kNothing, elu(a)),
    FORM(kNothing, gelu(a, GeluForm::kTanh)),
    FORM(kNothing, sqrt(abs(a))),
    FORM(kPartners, pow(a, b)),
    FORM(kPartners, floor_divide(a, b)),
    FORM(kPartners, remainder(a, b)),
    FORM(kPartners, copysign(a, b)),
    FORM(kPartners, nextafter(a, b)),
    FORM(kPartners, hypot(a, b)),
    FORM(kPartners, logaddexp(a, b)),
    FORM(kPartners, atan2(a, b)),
};

constexpr Form kLogic[] = {
    FORM(kNothing, isnan(a)),
    FORM(kNothing, isinf(a)),
    FORM(kNothing, isfinite(a)),
    FORM(kNothing, signbit(a)),
    FORM(kNothing, logical_not(a)),
    FORM(kNothing, bitwise_invert(a)),
    FORM(kPartners, equal(a, b)),
    FORM(kPartners, not_equal(a, b)),
    FORM(kPartners, less(a, b)),
    FORM(kPartners, less_equal(a, b)),
    FORM(kPartners, greater(a, b)),
    FORM(kPartners, greater_equal(a, b)),
    FORM(kPartners, logical_and(a, b)),
    FORM(kPartners, logical_or(a, b)),
    FORM(kPartners, logical_xor(a, b)),
    FORM(kPartners, bitwise_and(a, b)),
    FORM(kPartners, bitwise_or(a, b)),
    FORM(kPartners, bitwise_xor(a, b)),
    FORM(kPartners, bitwise_left_shift(a, b)),
    FORM(kPartners, bitwise_right_shift(a, b)),
    FORM(kNothing, bitwise_left_shift(a, j)),
    FORM(kNothing, bitwise_right_shift(a, j)),
    FORM(kNothing, where(equal(a, max(a, axis, true)), a, 0)),
};

constexpr Form kViews[] = {
    FORM(kNothing, flip(a, axes)),
    FORM(kNothing, slice(a, axis, i, {}, j)),
    FORM(kNothing, slice(a, axis, i, {}, -j)),
    FORM(kNothing, slice(a, axis, 0, i + 1)),
    FORM(kNothing, moveaxis(a, axis, other)),
    FORM(kNothing, matrix_transpose(a)),
    FORM(kNothing, expand_dims(a, axis)),
    FORM(kNothing, squeeze(a)),
    FORM(kNothing, reshape(a, {-1})),
    FORM(kNothing, stack(unstack(a, axis), other)),
    FORM(kNothing, chunk(a, j, axis).back()),
    FORM(kNothing, split(a, k, axis).front()),
    FORM(kShuffled, reshape(a, shape)),
    FORM(kShuffled, reshape(matrix_transpose(a), shape)),
    FORM(kStretched, broadcast_to(a, shape)),
    FORM(kPermutation, permute_dims(a, axes)),
    FORM(kStrides, as_strided(a, {i, j - k + 1, k}, {j, 1, 1})),
};

constexpr Form kRearrangements[] = {
    FORM(kNothing, pad(a, axis, k, j - 1, j)),
    FORM(kNothing, pad(a, axis, j, j)),
    FORM(kNothing, concat({a, a * 2}, axis)),
    FORM(kNothing, roll(a, j, axes)),
    FORM(kNothing, roll(a, -k)),
    FORM(kNothing, tile(a, {j, 1})),
    FORM(kNothing, repeat(a, j, axis)),
    FORM(kNothing, tril(a, j - 2)),
    FORM(kNothing, triu(a, 2 - j)),
    FORM(kNothing, rope(a, {.offset = k})),
    FORM(kTwins, stack({a, b, c}, axis)),
    FORM(kIndexList, concat({c, a, c}, axis)),
    FORM(kIndexList, take(a, b, axis)),
    FORM(kIndexList, index_select(a, axis, b)),
    FORM(kIndexList, embedding(b, moveaxis(a, axis, 0))),
    FORM(kIndices, gather(a, axis, b)),
    FORM(kHalfRows, rope(a, b, c, flag ? RopePairs::kHalves : RopePairs::kInterleaved)),
    FORM(kStrides, as_strided_scatter(a, -as_strided(a, {k, i}, {1, j}), {k, i}, {-1, j}, j - 1)),
};

constexpr Form kAlongAxes[] = {
    FORM(kIndexList, index_add(a, axis, b, c, j)),
    FORM(kIndices, scatter_add(a, axis, b, c)),
    FORM(kIndices, scatter(a, axis, b, c)),
    FORM(kIndices, scatter(a, axis, b, j)),
    FORM(kNothing, cumsum(a, axis)),
    FORM(kNothing, sort(a, axis, flag)),
    FORM(kNothing, argsort(a, axis, flag)),
    FORM(kNothing, top_k(a, i + 1, axis, flag).values),
    FORM(kTwins, slice_update(a, axis, i, slice(b, axis, i, {}))),
    FORM(kTwins, slice_update(a, axis, tensor(i), slice(b, axis, 0, 1))),
    FORM(kTwins, gather(a, axis, argmax(b, axis, true))),
};

constexpr Form kReductions[] = {
    FORM(kNothing, sum(a, axes, flag)),
    FORM(kNothing, prod(a, axes, flag)),
    FORM(kNothing, mean(a, axes, flag)),
    FORM(kNothing, var(a, axes, flag)),
    FORM(kNothing, sinter::std(a, axes, flag)),
    FORM(kNothing, max(a, axes, flag)),
    FORM(kNothing, min(a, axes, flag)),
    FORM(kNothing, argmax(a, axes, flag)),
    FORM(kNothing, argmin(a, axes, flag)),
    FORM(kNothing, any(a, axes, flag)),
    FORM(kNothing, all(a, axes, flag)),
    FORM(kNothing, sum(a)),
    FORM(kNothing, sum(a, -1)),
    FORM(kNothing, a - max(a, axes, true)),
    FORM(kNothing, sum(a, axes, true) * a),
    FORM(kPartners, sum(multiply(a, b), axes, flag)),
};

constexpr Form kNorms[] = {
    FORM(kNothing, softmax(a, axis)),
    FORM(kNothing, softmax(a)),
    FORM(kNothing, log_softmax(a, axis)),
    FORM(kNothing, batch_norm(a, {}, {})),
    FORM(kRows, layer_norm(a, b, c)),
    FORM(kRows, rms_norm(a, b)),
    FORM(kChannels, batch_norm(a, b, abs(c), c, b)),
    FORM(kChannels, group_norm(a, j, b, c)),
    FORM(kClasses, cross_entropy(a, b, {.reduction = flag ? LossReduction::kMean : LossReduction::kNone})),
    FORM(kTwins, cross_entropy(a, softmax(b, 1), {.label_smoothing = 0.125})),
};

constexpr Form kProducts[] = {
    FORM(kMatrices, matmul(a, b)),
    FORM(kMatrices, relu(matmul(a, b)) - matmul(a, c)),
    FORM(kMatrices, matmul(relu(a), b * 3)),
    FORM(kMatrices, matmul(matrix_transpose(b), matrix_transpose(a))),
    FORM(kMatrices, einsum("...i,ij,ij->j...", {a, b, c})),
    FORM(kNothing, matmul(a, matrix_transpose(a))),
    FORM(kRows, matmul(a, b)),
    FORM(kWeights, linear(a, b, c)),
    FORM(kWeights, linear(rms_norm(a, max(b, 0)), b)),
    FORM(kBlocks, linear(pad(a, -1, 0, i), random_blocks(shape, j, seed))),
    FORM(kBlocks, matmul(pad(a, -1, 0, i), matrix_transpose(dequantize(random_blocks(shape, j, seed), a.dtype())))),
    FORM(kKeys, scaled_dot_product_attention(a, b, c, {.is_causal = flag})),
    FORM(kKeys, scaled_dot_product_attention(a, b, c, {.attn_mask = arange(k) < j * k / 3})),
    FORM(kKeys, scaled_dot_product_attention(a, b, c, {.dropout_p = 0.25, .dropout_key = random::key(seed)})),
    FORM(kKeys, matmul(softmax(matmul(a, matrix_transpose(b)) * 0.25), c)),
};

constexpr Form kWindows[] = {
    FORM(kFilters, conv1d(a, b, c, {.stride = j, .padding = flag ? 1 : 0, .groups = i})),
    FORM(kFilters, conv1d(a, b, c, {.padding = j, .dilation = 2, .groups = i})),
    FORM(kFilters, conv2d(a, b, c, {.stride = j, .padding = flag ? 1 : 0, .groups = i})),
    FORM(kFilters, conv2d(a, b, c, {.padding = j, .dilation = 2, .groups = i})),
    FORM(kBackFilters,
         conv_transpose1d(a, b, c, {.stride = j, .padding = flag ? 1 : 0, .output_padding = j - 1, .groups = i})),
    FORM(kBackFilters,
         conv_transpose2d(a, b, c, {.stride = j, .padding = flag ? 1 : 0, .output_padding = j - 1, .groups = i})),
    FORM(kNothing, max_pool1d(a, j + 1, {.stride = 2, .padding = 1, .ceil_mode = flag})),
    FORM(kNothing, avg_pool1d(a, j + 1, {.padding = 1, .ceil_mode = j == 2, .count_include_pad = flag})),
    FORM(kNothing, adaptive_avg_pool1d(a, j + 1)),
    FORM(kNothing, upsample_nearest1d(a, {.scale_factor = j * 0.75})),
    FORM(kNothing, max_pool2d(a, j + 1, {.stride = 2, .padding = 1, .ceil_mode = flag})),
    FORM(kNothing, avg_pool2d(a, j + 1, {.padding = 1, .ceil_mode = j == 2, .count_include_pad = flag})),
    FORM(kNothing, adaptive_avg_pool2d(a, j + 1)),
    FORM(kNothing, upsample_nearest2d(a, {.scale_factor = j * 0.75})),
    FORM(kNothing, upsample_bilinear2d(a, {.size = {k, j + 2}}, flag)),
};

// Those that most programs are full of come twice.
constexpr std::span<const Form> kFamilies[] = {kArithmetic, kPairs,    kPairs,          kMath,      kLogic,
                                               kViews,      kViews,    kRearrangements, kAlongAxes, kReductions,
                                               kNorms,      kProducts, kWindows};

}  // namespace

bool Form::reads_operand(int number) const {
  const std::vector<std::string> words = absl::StrSplit(std::string(text), absl::ByAnyChar(" ,.-(){}"));
  return std::ranges::count(words, std::string(1, static_cast<char>('a' + number))) > 0;
}

std::span<const std::span<const Form>> form_families() { return kFamilies; }
std::span<const Form> source_forms() { return kSources; }

}  // namespace sinter::test
