// Neural-network ops, with PyTorch's names and conventions. They are compositions of the other ops, and fuse like them.
// The softmaxes, the norms, `gelu` and `silu` compute f16 and bf16 in f32 and round once; of integers they give f32.
#pragma once

#include <cstdint>
#include <optional>

#include "sinter/tensor.h"

namespace sinter {

/// PyTorch's default for the number that `layer_norm` adds to the variance.
inline constexpr double kLayerNormEpsilon = 1e-5;

/// Which formula `gelu` uses.
enum class GeluForm : std::uint8_t {
  kExact,  ///< `x * P(X < x)` for a standard normal X.
  kTanh,   ///< `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`.
};

/// `maximum(x, 0)`.
SINTER_API Tensor relu(Tensor x, Location location = Location::current());
/// `x * sigmoid(x)`.
SINTER_API Tensor silu(Tensor x, Location location = Location::current());
/// The Gaussian error linear unit.
SINTER_API Tensor gelu(Tensor x, GeluForm form = GeluForm::kExact, Location location = Location::current());

/// `exp(x) / sum(exp(x))` along `axis`, without overflow.
SINTER_API Tensor softmax(Tensor x, int axis = -1, Location location = Location::current());
/// `log(softmax(x, axis))`, without underflow.
SINTER_API Tensor log_softmax(Tensor x, int axis = -1, Location location = Location::current());

/// `(x - mean) / sqrt(variance + eps) * weight + bias` over the last axes of `x`, which have `normalized_shape`, as do
/// the weight and the bias.
SINTER_API Tensor layer_norm(Tensor x, const Shape& normalized_shape, std::optional<Tensor> weight = {},
                             std::optional<Tensor> bias = {}, double eps = kLayerNormEpsilon,
                             Location location = Location::current());
/// The same over the shape of `weight`.
SINTER_API Tensor layer_norm(Tensor x, Tensor weight, std::optional<Tensor> bias = {}, double eps = kLayerNormEpsilon,
                             Location location = Location::current());

/// `x / sqrt(mean(x * x) + eps) * weight` over the last axes of `x`, which have `normalized_shape`, as does the weight.
/// `eps` defaults to the machine epsilon of f32, or of f64 for that dtype.
SINTER_API Tensor rms_norm(Tensor x, const Shape& normalized_shape, std::optional<Tensor> weight = {},
                           std::optional<double> eps = {}, Location location = Location::current());
/// The same over the shape of `weight`.
SINTER_API Tensor rms_norm(Tensor x, Tensor weight, std::optional<double> eps = {},
                           Location location = Location::current());

/// `matmul(x, matrix_transpose(weight)) + bias`, for `x` of shape (..., in), `weight` of (out, in) and `bias` of (out).
SINTER_API Tensor linear(Tensor x, Tensor weight, std::optional<Tensor> bias = {},
                         Location location = Location::current());

}  // namespace sinter
