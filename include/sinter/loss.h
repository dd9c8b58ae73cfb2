// Losses, with PyTorch's names and conventions.
#pragma once

#include <cstdint>
#include <optional>

#include "sinter/tensor.h"

namespace sinter {

/// What becomes of the losses of a batch.
enum class LossReduction : std::uint8_t { kMean, kSum, kNone };

/// The options of `cross_entropy`.
struct CrossEntropyOptions {
  /// A factor for each class.
  std::optional<Tensor> weight = std::nullopt;
  /// A target of this value has no loss, and does not count toward the mean.
  std::int64_t ignore_index = -100;
  /// For class indices, the mean is over the targets' weights.
  LossReduction reduction = LossReduction::kMean;
  /// The share of each target that is spread evenly over all the classes.
  double label_smoothing = 0;
};

/// `-log_softmax(logits)` at the target, for floating `logits` of shape (classes) or (N, classes, ...). `target` has
/// integer class indices in the shape without the classes, or floating probabilities in the whole shape. Reading the
/// result throws `kIndexOutOfRange` if an index is no class and is not ignored. f16 and bf16 are computed in f32.
SINTER_API Tensor cross_entropy(Tensor logits, Tensor target, CrossEntropyOptions options = {},
                                Location location = Location::current());

}  // namespace sinter
