#include "tests/support/reference.h"

#include <algorithm>
#include <iomanip>
#include <iterator>
#include <limits>
#include <numeric>
#include <sstream>

#include "ir/interpreter/element.h"
#include "ir/interpreter/interpreter.h"
#include "sinter/eval.h"

namespace sinter::test {
namespace {

// Enough to see a pattern in what is wrong.
constexpr int kMostElementsReported = 4;
constexpr int kMostOutputsReported = 12;

std::vector<Tensor> with_elements(std::span<const Tensor> tensors) {
  std::vector<Tensor> kept;
  std::copy_if(tensors.begin(), tensors.end(), std::back_inserter(kept), [](const Tensor& x) { return x.size() != 0; });
  return kept;
}

int digits_of(DType dtype) {
  return is_floating(dtype) && dtype != f64 ? std::numeric_limits<float>::max_digits10
                                            : std::numeric_limits<long double>::max_digits10;
}

}  // namespace

Reference::Reference(std::span<const Tensor> outputs) {
  const std::vector<Tensor> tensors = with_elements(outputs);
  if (tensors.empty()) return;
  GraphSnapshot taken = snapshot(tensors);
  verify(taken.graph);
  graph_ = taken.graph;
  taken.graph.outputs.resize(graph_.size());
  std::iota(taken.graph.outputs.begin(), taken.graph.outputs.end(), 0);
  values_ = interpret(taken.graph, taken.inputs, taken.scalars);
  tolerances_ = derive_tolerances(graph_, values_, !properties(tensors[0].device()).target.preserves_subnormals);
}

std::string Reference::describe_mismatches(NodeId id, const Tensor& actual) const {
  const Node& node = graph_[id];
  if (actual.dtype() != node.dtype || actual.shape() != node.shape) return "  it has another dtype or shape\n";
  const Values found = values_of(actual);
  const Values expected = values_of(values_[id], node.dtype);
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

testing::AssertionResult Reference::matches(std::span<const Tensor> outputs) const {
  const std::vector<Tensor> tensors = with_elements(outputs);
  if (tensors.size() != graph_.outputs.size()) return testing::AssertionFailure() << "the number of outputs differs";
  eval(tensors);
  std::ostringstream text;
  int wrong = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Node& node = graph_[graph_.outputs[i]];
    const std::string mismatches = describe_mismatches(graph_.outputs[i], tensors[i]);
    if (mismatches.empty() || ++wrong > kMostOutputsReported) continue;
    text << "output " << i << ", " << node.tag << (node.tag.empty() ? "" : "'s ") << info(node.op).name << " to "
         << node.dtype << ' ' << node.shape << " at " << node.location.file_name() << ':' << node.location.line()
         << '\n'
         << mismatches;
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " of " << tensors.size() << " outputs are wrong:\n" << text.str();
}

testing::AssertionResult matches_interpreter(const std::vector<Tensor>& outputs) {
  const Reference reference(outputs);
  const std::vector<Node>& nodes = reference.graph().nodes;
  if (std::all_of(nodes.begin(), nodes.end(), [](const Node& node) { return node.op == Op::kInput; })) {
    return testing::AssertionFailure() << "nothing is pending, so there is nothing to compare";
  }
  return reference.matches(outputs);
}

Values interpreted(const Tensor& x) {
  if (x.size() == 0) return {};
  const GraphSnapshot taken = snapshot(std::span(&x, 1));
  verify(taken.graph);
  return values_of(interpret(taken.graph, taken.inputs, taken.scalars)[0], x.dtype());
}

testing::AssertionResult same_values(const Values& actual, const Values& expected) {
  const auto [found, wanted] = std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end(),
                                             [](long double a, long double b) { return is_within(a, b, 0); });
  if (found == actual.end() && wanted == expected.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(actual) << " differs from "
                                     << testing::PrintToString(expected) << " at " << found - actual.begin();
}

}  // namespace sinter::test
