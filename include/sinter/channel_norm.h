// The norms whose parameters go by channel, with PyTorch's names and conventions. An input is (N, C, ...), and each
// statistic, weight and bias is (C). They compute f16 and bf16 in f32 and round once; of integers they give f32.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "sinter/tensor.h"

namespace sinter {

/// The default, which is PyTorch's, for the number that these norms add to the variance.
inline constexpr double kChannelNormEpsilon = 1e-5;

/// `(x - running_mean) / sqrt(running_var + eps) * weight + bias`. If both statistics are left out, they are each
/// channel's own mean and uncorrected variance over all the other axes, as in training.
SINTER_API Tensor batch_norm(Tensor x, std::optional<Tensor> running_mean, std::optional<Tensor> running_var,
                             std::optional<Tensor> weight = {}, std::optional<Tensor> bias = {},
                             std::optional<double> eps = {}, Location location = Location::current());
/// There is no `training` argument, and one must not be taken for `eps`.
Tensor batch_norm(Tensor x, std::optional<Tensor> running_mean, std::optional<Tensor> running_var,
                  std::optional<Tensor> weight, std::optional<Tensor> bias, std::same_as<bool> auto training) = delete;

/// The same with the mean and uncorrected variance of each of `num_groups` equal runs of channels, in each sample.
SINTER_API Tensor group_norm(Tensor x, std::int64_t num_groups, std::optional<Tensor> weight = {},
                             std::optional<Tensor> bias = {}, std::optional<double> eps = {},
                             Location location = Location::current());

}  // namespace sinter
