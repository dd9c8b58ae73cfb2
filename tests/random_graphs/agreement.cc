#include "tests/random_graphs/agreement.h"

#include <algorithm>
#include <random>
#include <utility>

#include "tests/random_graphs/sparse_agreement.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

List mapped(const List& tensors, const std::function<Tensor(const Tensor&)>& change) {
  List changed(tensors.size());
  std::ranges::transform(tensors, changed.begin(), change);
  return changed;
}

// Another stored tensor of the same elements, so that indices stay in range.
Tensor copy_of(const Tensor& x, bool is_reversed) {
  Values values = values_of(x);
  if (is_reversed) std::ranges::reverse(values);
  return tensor_of(values, x.shape(), x.dtype());
}
Tensor copied(const Tensor& x) { return copy_of(x, false); }
Tensor reversed(const Tensor& x) { return copy_of(x, true); }

Tensor noise_like(const Tensor& x) {
  return is_floating(x.dtype()) ? random_tensor(x.shape(), x.dtype(), 1) : Tensor();
}

// The order of such a sum is the kernel's choice. So is which of two zeros is the greater.
bool depends_on_order(const Node& node) {
  return is_floating(node.dtype) && node.op_class() > OpClass::kElementwise && node.op != Op::kScatter;
}

testing::AssertionResult fused_and_not(const ListFunction& function, const List& inputs) {
  const List fused = function(inputs);
  const List apart = function(mapped(inputs, copied));
  const Reference reference(fused);
  if (auto result = reference.matches(fused); !result) return result;
  const FusionScope op_by_op(false);
  if (auto result = reference.matches(apart); !result) return result << "op by op";
  if (!current_numerics().strict || std::ranges::any_of(reference.graph().nodes, depends_on_order)) {
    return testing::AssertionSuccess();
  }
  for (std::size_t i = 0; i < fused.size(); ++i) {
    if (auto same = same_values(values_of(fused[i]), values_of(apart[i])); !same) return same << " of output " << i;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult compiled_twice(const ListFunction& function, List inputs) {
  const auto compiled = compile(function);
  List others = mapped(inputs, reversed);
  for (List* each : {&inputs, &others}) {
    const Reference reference(function(*each));
    if (auto result = reference.matches(compiled(std::move(*each))); !result) return result;
  }
  return testing::AssertionSuccess();
}

// Every other input is shared by the members.
testing::AssertionResult batched(const ListFunction& function, const List& inputs) {
  List own;
  List second = inputs;
  for (std::size_t i = 0; i < inputs.size(); i += 2) {
    second[i] = reversed(inputs[i]);
    own.push_back(stack({inputs[i], second[i]}));
  }
  if (own.empty()) own.push_back(zeros({2}));
  eval(own);
  const auto of_member = [&](const List& member) {
    List all = inputs;
    for (std::size_t i = 0; i < all.size(); i += 2) all[i] = member[i / 2];
    return function(all);
  };
  List expected = function(inputs);
  const List of_second = function(second);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = stack({expected[i], of_second[i]});
  return Reference(expected).matches(vmap(of_member)(own));
}

Tensor sum_of_squares(const List& tensors) {
  Tensor so_far = zeros({});
  for (const Tensor& x : tensors) so_far = so_far + sum(square(astype(x, f32)));
  return so_far;
}

// By the floating inputs.
List derivatives(Mode mode, const ListFunction& function, const List& inputs) {
  const List point = mapped(inputs, [](const Tensor& x) { return is_floating(x.dtype()) ? x : Tensor(); });
  const List direction = mapped(inputs, noise_like);
  const ListFunction of_floats = [&](List x) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i].defined() ? x[i] : inputs[i];
    return function(x);
  };
  const auto total = [&](const List& x) { return sum_of_squares(of_floats(x)); };
  if (mode == Mode::kJvp) return jvp(of_floats, point, direction).second;
  if (mode == Mode::kTaylor) return taylor(of_floats, point, direction, 3).back();
  if (mode == Mode::kHvp) return hvp(total, point, direction);
  auto [outputs, pullback] = vjp(mode == Mode::kVjp ? of_floats : ListFunction(checkpoint(of_floats)), point);
  const List cotangents = pullback(mapped(outputs, noise_like));
  outputs.insert(outputs.end(), cotangents.begin(), cotangents.end());
  return outputs;
}

// By the first floating input. The others are captured, so their elements shape the pattern.
testing::AssertionResult sparse(Mode mode, const ListFunction& function, const List& inputs) {
  const auto first = std::ranges::find_if(inputs, [](const Tensor& x) { return is_floating(x.dtype()); });
  if (first == inputs.end()) return Reference(function(inputs)).matches(function(inputs));
  const auto of_first = [&](const Tensor& x) {
    List all = inputs;
    all[first - inputs.begin()] = x;
    const List outputs = function(all);
    if (mode == Mode::kHessian) return sum_of_squares(outputs);
    return is_floating(outputs.back().dtype()) ? outputs.back() : astype(outputs.back(), f32);
  };
  return (mode == Mode::kHessian ? sparse_hessian_agrees : sparse_jacobian_agrees)(of_first, *first);
}

testing::AssertionResult run(Mode mode, const ListFunction& function, List inputs) {
  if (mode == Mode::kOpByOp) return fused_and_not(function, inputs);
  if (mode == Mode::kCompiled) return compiled_twice(function, std::move(inputs));
  if (mode == Mode::kVmap) return batched(function, inputs);
  if (mode >= Mode::kJacobian) return sparse(mode, function, inputs);
  List outputs = mode >= Mode::kVjp ? derivatives(mode, function, inputs) : function(inputs);
  std::erase_if(outputs, [](const Tensor& x) { return !x.defined(); });
  inputs.clear();
  const Reference reference(outputs);
  for (auto output = outputs.rbegin(); mode == Mode::kInTurn && output != outputs.rend(); ++output) eval(*output);
  return reference.matches(outputs);
}

}  // namespace

std::string_view name(Mode mode) {
  constexpr std::string_view kNames[kModes] = {"kFused", "kInTurn", "kOpByOp",     "kCompiled",
                                               "kVmap",  "kVjp",    "kCheckpoint", "kJvp",
                                               "kHvp",   "kTaylor", "kJacobian",   "kHessian"};
  return kNames[static_cast<std::size_t>(mode)];
}

testing::AssertionResult agrees(Mode mode, const ListFunction& function, List inputs) {
  function(inputs);
  try {
    return run(mode, function, std::move(inputs));
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << "it throws: " << error.what();
  }
}

Tensor special_tensor(const Shape& shape, DType dtype, std::uint64_t seed, int period) {
  const Values special = special_values(dtype);
  Values values = conformance::random_values(element_count(shape), dtype, seed);
  std::mt19937_64 engine(seed);
  for (long double& value : values) {
    if (engine() % period == 0) value = special[engine() % special.size()];
  }
  return tensor_of(values, shape, dtype);
}

// An f16 whose upper byte lacks this bit is below 2.
QuantizedTensor random_blocks(const Shape& shape, std::int64_t format, std::uint64_t seed) {
  constexpr unsigned kLargeExponent = 0x40;
  const QuantFormat chosen = kAllQuantFormats[format];
  std::vector<std::byte> bytes(element_count(shape) / block_elements(chosen) * block_bytes(chosen));
  std::mt19937_64 engine(seed);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::byte>(engine() & (i % 2 == 1 ? ~kLargeExponent : ~0U));
  }
  return from_blocks(bytes, shape, chosen);
}

}  // namespace sinter::test
