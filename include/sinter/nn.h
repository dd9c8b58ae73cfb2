// Neural-network ops, with PyTorch's names and conventions. They are compositions of the other ops, and fuse like them.
// The softmaxes, the norms, `gelu`, `silu`, `elu` and `rope` compute f16 and bf16 in f32 and round once; of integers
// they give f32.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "sinter/operand.h"
#include "sinter/random.h"
#include "sinter/tensor.h"

namespace sinter {

/// The default, which is PyTorch's, for the number that `layer_norm` adds to the variance.
inline constexpr double kLayerNormEpsilon = 1e-5;

/// Which formula `gelu` uses.
enum class GeluForm : std::uint8_t {
  kExact,  ///< `x * P(X < x)` for a standard normal X.
  kTanh,   ///< `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`.
};

/// Which elements of an axis of extent `2 * n` form the pair number `i` that `rope` turns.
enum class RopePairs : std::uint8_t {
  kHalves,       ///< `i` and `n + i`, as in GPT-NeoX.
  kInterleaved,  ///< `2 * i` and `2 * i + 1`, as in GPT-J.
};

/// For `rope` without tables. Of `n` pairs, number `i` turns by `(position + offset) * pow(base, -i / n)`.
struct RopeOptions {
  double base = 10000;
  /// Like the base, it is a launch argument, so a decoding loop compiles no kernel for a new one.
  std::int64_t offset = 0;
  RopePairs pairs = RopePairs::kHalves;
};

/// `maximum(x, 0)`.
SINTER_API Tensor relu(Tensor x, Location location = Location::current());
/// `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.
SINTER_API Tensor elu(Tensor x, double alpha = 1, Location location = Location::current());
/// `x * sigmoid(x)`.
SINTER_API Tensor silu(Tensor x, Location location = Location::current());
/// The Gaussian error linear unit.
SINTER_API Tensor gelu(Tensor x, GeluForm form = GeluForm::kExact, Location location = Location::current());

/// `exp(x) / sum(exp(x))` along `axis`, without overflow.
SINTER_API Tensor softmax(Tensor x, Axis axis = -1, Location location = Location::current());
/// `log(softmax(x, axis))`, without underflow.
SINTER_API Tensor log_softmax(Tensor x, Axis axis = -1, Location location = Location::current());

/// `(x - mean) / sqrt(variance + eps) * weight + bias` over the last axes of `x`, which have `normalized_shape`, as do
/// the weight and the bias.
SINTER_API Tensor layer_norm(Tensor x, const Shape& normalized_shape, std::optional<Tensor> weight = {},
                             std::optional<Tensor> bias = {}, std::optional<double> eps = {},
                             Location location = Location::current());
/// The same over the shape of `weight`.
SINTER_API Tensor layer_norm(Tensor x, Tensor weight, std::optional<Tensor> bias = {}, std::optional<double> eps = {},
                             Location location = Location::current());

/// `x / sqrt(mean(x * x) + eps) * weight` over the last axes of `x`, which have `normalized_shape`, as does the weight.
/// `eps` defaults to the machine epsilon of f32, or of f64 for that dtype.
SINTER_API Tensor rms_norm(Tensor x, const Shape& normalized_shape, std::optional<Tensor> weight = {},
                           std::optional<double> eps = {}, Location location = Location::current());
/// The same over the shape of `weight`.
SINTER_API Tensor rms_norm(Tensor x, Tensor weight, std::optional<double> eps = {},
                           Location location = Location::current());

/// Multiplies each element of a floating tensor by 0 with probability `p`, and otherwise by `1 / (1 - p)`. An element
/// is dropped where an f32 `random::uniform` of the same shape would be below `p`. Unless `training` and `p > 0`, the
/// result is `x` and nothing is drawn.
SINTER_API Tensor dropout(Tensor x, double p = 0.5, Flag training = true, std::optional<random::Key> key = {},
                          Location location = Location::current());
/// The same in training, from `key`.
SINTER_API Tensor dropout(Tensor x, double p, random::Key key, Location location = Location::current());
// A `bool` is not a probability: write `dropout(x, 0.5, training)`.
Tensor dropout(Tensor x, std::same_as<bool> auto training) = delete;

/// The rotary position embedding: each pair (a, b) of the last axis becomes (a cos - b sin, b cos + a sin). The tables
/// have an entry for each pair, and broadcast to `x`'s other axes.
SINTER_API Tensor rope(Tensor x, Tensor cos, Tensor sin, RopePairs pairs = RopePairs::kHalves,
                       Location location = Location::current());
/// The same with the angles of `positions`, which broadcasts to all the axes of `x` but the last.
SINTER_API Tensor rope(Tensor x, Tensor positions, RopeOptions options = {}, Location location = Location::current());
/// The same with the positions 0, 1, 2 and so on along the last axis but one.
SINTER_API Tensor rope(Tensor x, RopeOptions options = {}, Location location = Location::current());

/// The rows of the matrix `weight` at `indices`, which may have any shape and are checked as by `take`.
SINTER_API Tensor embedding(Tensor indices, Tensor weight, Location location = Location::current());

/// `matmul(x, matrix_transpose(weight)) + bias`, for `x` of shape (..., in), `weight` of (out, in) and `bias` of (out).
SINTER_API Tensor linear(Tensor x, Tensor weight, std::optional<Tensor> bias = {},
                         Location location = Location::current());

}  // namespace sinter
