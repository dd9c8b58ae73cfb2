// The table of ONNX's ops. Each file of this folder has the rows of one family.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "onnx/ops/call.h"

namespace sinter::onnx {

struct OpDefinition {
  std::string_view name;
  /// Gives the outputs. It may leave out those at the end that the node does not want.
  Tensors (*record)(const Call&);
  /// The op has meant what `record` does since this opset.
  std::int64_t oldest_opset = 11;
  /// Of any inputs after these it needs only the shape and the dtype.
  std::size_t read_inputs = std::numeric_limits<std::size_t>::max();
};
using OpTable = std::vector<OpDefinition>;

/// For a function that gives the only output.
template <Tensor (*Function)(const Call&)>
Tensors one(const Call& call) {
  return {Function(call)};
}

OpTable arithmetic_ops();
OpTable activation_ops();
OpTable shape_ops();
OpTable source_ops();
OpTable indexing_ops();
OpTable reduction_ops();
OpTable product_ops();
OpTable norm_ops();
OpTable attention_ops();
OpTable convolution_ops();
OpTable pooling_ops();
OpTable resize_ops();
OpTable recurrent_ops();
OpTable loss_ops();
OpTable quantization_ops();

/// Null if Sinter lacks it.
const OpDefinition* find_op(std::string_view name);

}  // namespace sinter::onnx
