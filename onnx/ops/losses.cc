// The losses of classification.
#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

Tensor loss_of(const Call& call, const Tensor& log_probabilities) {
  const DType wide = working_type(log_probabilities.dtype());
  const Tensor targets = astype(call[1], i64);
  const Tensor counts =
      call.is_set("ignore_index") ? not_equal(targets, call.integer("ignore_index")) : ones_like(targets, boolean);
  const Tensor classes = where(counts, targets, 0);
  const Tensor weights =
      where(counts, call.has(2) ? take(astype(call[2], wide), classes) : ones_like(targets, wide), 0);
  const Tensor picked = squeeze(gather(astype(log_probabilities, wide), 1, expand_dims(classes, 1)), 1);
  Tensor losses = where(counts, -picked * weights, 0);
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none") losses = reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
  return astype(losses, log_probabilities.dtype());
}

Tensor likelihood(const Call& call) { return loss_of(call, call.ranked(0, 2)); }

Tensors softmax_entropy(const Call& call) {
  const Tensor log_probabilities = log_softmax(call.ranked(0, 2), 1);
  return {loss_of(call, log_probabilities), log_probabilities};
}

}  // namespace

OpTable loss_ops() {
  return {{"NegativeLogLikelihoodLoss", one<likelihood>}, {"SoftmaxCrossEntropyLoss", softmax_entropy}};
}

}  // namespace sinter::onnx
