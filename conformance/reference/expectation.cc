#include "conformance/reference/expectation.h"

#include <iomanip>
#include <limits>
#include <numeric>
#include <sstream>

#include "ir/interpreter/element.h"
#include "ir/interpreter/interpreter.h"
#include "tensor/library_hooks.h"

namespace sinter::conformance {
namespace {

// Enough to see a pattern in what is wrong.
constexpr int kMostElementsReported = 4;

int digits_of(DType dtype) {
  return is_floating(dtype) && dtype != f64 ? std::numeric_limits<float>::max_digits10
                                            : std::numeric_limits<long double>::max_digits10;
}

}  // namespace

Expectation::Expectation(std::span<const Tensor> outputs) {
  if (outputs.empty()) return;
  GraphSnapshot taken = hooks::snapshot(outputs);
  verify(taken.graph);
  graph_ = taken.graph;
  taken.graph.outputs.resize(graph_.size());
  std::iota(taken.graph.outputs.begin(), taken.graph.outputs.end(), 0);
  values_ = interpret(taken.graph, taken.inputs, taken.scalars);
  tolerances_ = derive_tolerances(graph_, values_, !properties(outputs[0].device()).target.preserves_subnormals);
}

Values Expectation::values(std::size_t output) const {
  const NodeId id = graph_.outputs[output];
  return values_of(values_[id], graph_[id].dtype);
}

std::string Expectation::mismatches(std::size_t output, const Tensor& actual) const {
  const NodeId id = graph_.outputs[output];
  const Node& node = graph_[id];
  if (actual.dtype() != node.dtype || actual.shape() != node.shape) return "  it has another dtype or shape\n";
  const Values found = values_of(actual);
  const Values expected = values(output);
  std::ostringstream text;
  int wrong = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (is_within(found[i], expected[i], tolerances_[id][i]) || ++wrong > kMostElementsReported) continue;
    text << std::setprecision(digits_of(node.dtype)) << "  [" << i << "] is " << found[i] << ", not " << expected[i]
         << std::setprecision(3) << " within " << tolerances_[id][i];
    for (std::size_t k = 0; k < node.operands.size() && node.op_class() == OpClass::kElementwise; ++k) {
      const DType dtype = graph_[node.operands[k]].dtype;
      text << (k == 0 ? ", for " : ", ") << dtype << ' ' << std::setprecision(digits_of(dtype))
           << decode_element(load_element(values_[node.operands[k]], i, dtype), dtype);
    }
    text << '\n';
  }
  if (wrong > kMostElementsReported) text << "  " << wrong << " elements in all\n";
  return text.str();
}

}  // namespace sinter::conformance
