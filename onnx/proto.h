// The parts of ONNX's schema that the importer reads.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/onnx.h"

namespace sinter::onnx {

/// How deeply graphs may lie in the attributes of others, and functions call functions.
inline constexpr int kMostNesting = 32;

struct TensorProto {
  std::string name;
  std::int64_t data_type = 0;
  Shape shape;
  /// The whole message, in the bytes that were parsed. Its data is read from there when it is loaded.
  std::string_view message;
};

struct ValueInfo {
  std::string name;
  /// 0 if it is no tensor, or has no type.
  std::int64_t data_type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphProto;

/// A single number or string is a list of one.
struct Attribute {
  std::vector<std::int64_t> integers;
  std::vector<float> floats;
  std::vector<std::string> strings;
  std::optional<TensorProto> tensor;
  std::shared_ptr<const GraphProto> graph;
  /// In a function, the caller's attribute that this one stands for.
  std::string reference;
};
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct NodeProto {
  std::string name;
  std::string domain;
  std::string op;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  bool has_sparse_initializers = false;
};

struct FunctionProto {
  std::string domain;
  std::string name;
  std::string overload;
  /// Of ONNX's own domain; 0 if it imports none.
  std::int64_t opset = 0;
  GraphProto body;
  Attributes defaults;
};

struct ModelProto {
  std::int64_t opset = 0;
  GraphProto graph;
  std::vector<FunctionProto> functions;
};

/// Both throw `kBadFile` with the cause.
ModelProto parse_model(std::string_view bytes);
TensorProto parse_tensor(std::string_view message);

/// Empty for a `TensorProto.DataType` that Sinter lacks.
std::optional<DType> dtype_numbered(std::int64_t data_type);
/// As ONNX spells it, such as "uint16".
std::string data_type_name(std::int64_t data_type);

}  // namespace sinter::onnx
