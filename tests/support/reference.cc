#include "tests/support/reference.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "ir/interpreter/interpreter.h"
#include "sinter/eval.h"

namespace sinter::test {
namespace {

// Enough to see a pattern in what is wrong.
constexpr int kMostOutputsReported = 12;

std::vector<Tensor> with_elements(std::span<const Tensor> tensors) {
  std::vector<Tensor> kept;
  std::copy_if(tensors.begin(), tensors.end(), std::back_inserter(kept), [](const Tensor& x) { return x.size() != 0; });
  return kept;
}

}  // namespace

Reference::Reference(std::span<const Tensor> outputs) : expected_(with_elements(outputs)) {}

testing::AssertionResult Reference::matches(std::span<const Tensor> outputs) const {
  const std::vector<Tensor> tensors = with_elements(outputs);
  if (tensors.size() != graph().outputs.size()) return testing::AssertionFailure() << "the number of outputs differs";
  eval(tensors);
  std::ostringstream text;
  int wrong = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Node& node = graph()[graph().outputs[i]];
    comparisons.elements += node.elements();
    comparisons.open += expected_.open_elements(i);
    const std::string mismatches = expected_.mismatches(i, tensors[i]);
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
  const auto [found, wanted] =
      std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end(),
                    [](long double a, long double b) { return conformance::is_within(a, b, 0); });
  if (found == actual.end() && wanted == expected.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(actual) << " differs from "
                                     << testing::PrintToString(expected) << " at " << found - actual.begin();
}

}  // namespace sinter::test
