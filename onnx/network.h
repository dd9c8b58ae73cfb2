// A model's graph, ready to be recorded: its ops are found, its functions expanded and its tensors loaded.
#pragma once

#include <filesystem>
#include <map>
#include <string_view>
#include <vector>

#include "onnx/proto.h"
#include "onnx/value.h"

namespace sinter::onnx {

inline constexpr std::int64_t kNewestOpset = 29;

struct Network;
struct OpDefinition;

struct Node {
  const NodeProto* proto = nullptr;
  std::int64_t opset = 0;
  /// With a function's references filled in.
  Attributes attributes;
  /// Null for a call of a function, and for `If`.
  const OpDefinition* definition = nullptr;
  /// The function's body, or the two branches.
  std::vector<Network> bodies;
  /// The attribute "value", if it is a tensor.
  std::optional<Value> value;
};

struct Network {
  const GraphProto* proto = nullptr;
  std::map<std::string_view, Value> constants;
  std::vector<Node> nodes;
};

/// `model` must outlive the result. Throws `kUnsupported` with all that Sinter lacks, before it loads any tensor.
Network build_network(const ModelProto& model, const std::filesystem::path& path, Device device);

/// The outputs as lazy tensors. `inputs` are by name, and take the place of constants.
std::vector<Tensor> record_network(const Network& network, const NamedTensors& inputs, Device device);

}  // namespace sinter::onnx
