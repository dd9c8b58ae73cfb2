// Walking a network, and recording each node as Sinter's ops.
//
// An op is written once, for tensors. Where all that it reads is known and its results are small, it is recorded on the
// CPU and interpreted at once. That is how arithmetic on shapes is folded.
#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "io/bad_file.h"
#include "io/quote.h"
#include "onnx/network.h"
#include "onnx/ops/ops.h"
#include "tensor/library_hooks.h"

namespace sinter::onnx {
namespace {

// Small operands and results can have any amount of work between them, as in a pooling with vast pads.
constexpr std::int64_t kMostFoldedElements = std::int64_t{1} << 16;

bool is_cheap(const Tensor& x) {
  if (x.size() == 0) return true;
  const auto is_small = [](const sinter::Node& node) { return node.elements() <= kMostFoldedElements; };
  return x.size() <= kMostKnownElements && std::ranges::all_of(hooks::snapshot({&x, 1}).graph.nodes, is_small);
}

using Values = std::vector<const Value*>;

/// The names of one graph. A branch also sees those around it.
struct Scope {
  [[nodiscard]] const Value* find(std::string_view name) const {
    if (name.empty()) return nullptr;
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) return found->second;
    }
    reject("nothing makes the value " + quote(name) + " before it is used");
  }

  const Scope* outer = nullptr;
  std::map<std::string_view, const Value*> values;
};

class Recording {
 public:
  explicit Recording(Device device) : device_(device) {}

  const Value* keep(Value value) { return &values_.emplace_back(std::move(value)); }

  Values walk(const Network& network, Scope scope) {
    for (const auto& [name, value] : network.constants) scope.values.try_emplace(name, &value);
    for (const Node& node : network.nodes) {
      Values operands;
      for (const std::string_view name : node.proto->inputs) operands.push_back(scope.find(name));
      const Values results = node.definition != nullptr ? apply(node, operands) : enter(node, operands, scope);
      for (std::size_t i = 0; const std::string_view name : node.proto->outputs) {
        if (!name.empty() && i >= results.size()) {
          throw Error(ErrorCode::kUnsupported, absl::StrCat(describe(node), ": its output ", i, " is not supported"));
        }
        if (!name.empty()) scope.values[name] = results[i];
        ++i;
      }
    }
    Values outputs;
    for (const ValueInfo& output : network.proto->outputs) outputs.push_back(scope.find(output.name));
    if (std::ranges::count(outputs, nullptr) > 0) reject("a graph has an output that is left out");
    return outputs;
  }

 private:
  static std::string describe(const Node& node) {
    const NodeProto& proto = *node.proto;
    const std::string_view name = proto.name.empty() && !proto.outputs.empty() ? proto.outputs[0] : proto.name;
    return absl::StrCat("the op ", quote(proto.op), " at ", quote(name));
  }

  Values enter(const Node& node, const Values& operands, const Scope& around) {
    if (node.bodies.size() == 2) {
      if (operands[0] == nullptr || element_count(operands[0]->shape) != 1) {
        reject(describe(node) + " needs a condition of one element");
      }
      return walk(node.bodies[operands[0]->numbers()[0] != 0 ? 0 : 1], {&around});
    }
    Scope own;
    for (std::size_t i = 0; const ValueInfo& input : node.bodies[0].proto->inputs) {
      own.values[input.name] = i < operands.size() ? operands[i] : nullptr;
      ++i;
    }
    return walk(node.bodies[0], std::move(own));
  }

  // Empty unless the results are small, and cheap to compute.
  std::vector<Value> fold(const Node& node, const Values& operands) {
    const Tensors results = node.definition->record(Call(node, operands, Device::cpu(), steps_));
    if (!std::ranges::all_of(results, is_cheap)) return {};
    std::vector<Value> known;
    for (const Tensor& x : results) known.push_back({x.dtype(), x.shape(), {}, hooks::interpret(x)});
    return known;
  }

  Values apply(const Node& node, const Values& operands) try {
    const std::string_view op = node.proto->op;
    if (op == "Constant" && node.value) return {&*node.value};
    if (op == "Identity") return {&Call(node, operands, device_, steps_).value(0)};
    const auto is_known = [](const Value* value) { return value == nullptr || value->known; };
    const auto read = std::span(operands).first(std::min(operands.size(), node.definition->read_inputs));
    std::vector<Value> made;
    if (std::ranges::all_of(read, is_known)) made = fold(node, operands);
    if (made.empty()) {
      const Call call(node, operands, device_, steps_);
      for (Tensor& x : node.definition->record(call)) made.push_back(Value::of(std::move(x)));
    }
    if (made.size() == 1) {
      made[0].node = &node;
      made[0].operands = operands;
    }
    Values results;
    for (Value& value : made) results.push_back(keep(std::move(value)));
    return results;
  } catch (const Error& error) {
    throw Error(error.code(), absl::StrCat(describe(node), ": ", error.what()));
  }

  Device device_;
  std::int64_t steps_ = 0;
  std::deque<Value> values_;
};

}  // namespace

Tensors record_network(const Network& network, const NamedTensors& inputs, Device device) {
  Recording recording(device);
  Scope scope;
  for (const auto& [name, tensor] : inputs) scope.values[name] = recording.keep(Value::of(tensor));
  Tensors outputs;
  for (const Value* value : recording.walk(network, std::move(scope))) outputs.push_back(value->on(device));
  return outputs;
}

}  // namespace sinter::onnx
