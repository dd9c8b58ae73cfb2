#include "onnx/ops/ops.h"

#include <map>

namespace sinter::onnx {

const OpDefinition* find_op(std::string_view name) {
  static const auto definitions = [] {
    std::map<std::string_view, OpDefinition> all;
    for (const auto family :
         {arithmetic_ops, activation_ops, shape_ops, source_ops, indexing_ops, reduction_ops, product_ops, norm_ops,
          attention_ops, convolution_ops, pooling_ops, resize_ops, recurrent_ops, loss_ops, quantization_ops}) {
      for (const OpDefinition& definition : family()) all[definition.name] = definition;
    }
    return all;
  }();
  const auto found = definitions.find(name);
  return found == definitions.end() ? nullptr : &found->second;
}

}  // namespace sinter::onnx
