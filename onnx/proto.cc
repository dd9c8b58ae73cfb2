// The numbers of the fields are those of onnx.proto.
#include "onnx/proto.h"

#include <array>
#include <utility>

#include "io/quote.h"
#include "onnx/wire.h"

namespace sinter::onnx {
namespace {

constexpr std::int64_t kMostElements = std::int64_t{1} << 48;
// A field of two bytes can take a hundred in memory. A node has about ten.
constexpr std::int64_t kMostFields = std::int64_t{1} << 22;

struct DataType {
  std::string_view name;
  std::optional<DType> dtype;
};

constexpr auto kDataTypes = std::to_array<DataType>({{"undefined"},      {"float", f32},     {"uint8", u8},
                                                     {"int8", i8},       {"uint16"},         {"int16", i16},
                                                     {"int32", i32},     {"int64", i64},     {"string"},
                                                     {"bool", boolean},  {"float16", f16},   {"double", f64},
                                                     {"uint32", u32},    {"uint64"},         {"complex64"},
                                                     {"complex128"},     {"bfloat16", bf16}, {"float8e4m3fn"},
                                                     {"float8e4m3fnuz"}, {"float8e5m2"},     {"float8e5m2fnuz"},
                                                     {"uint4"},          {"int4"},           {"float4e2m1"},
                                                     {"float8e8m0"},     {"uint2"},          {"int2"}});

std::string_view domain_of(std::string_view text) { return text == "ai.onnx" ? "" : text; }

class Parser {
 public:
  ModelProto parse_model(std::string_view bytes) {
    ModelProto model;
    std::int64_t ir_version = 0;
    bool imports_any = false;
    for_each(bytes, [&](Field& field) {
      const std::uint32_t number = field.number();
      if (number == 1) ir_version = field.integer();
      if (number == 7) model.graph = parse_graph(field.bytes(), 0);
      if (number == 8) note_opset(field.bytes(), model.opset);
      if (number == 25) model.functions.push_back(parse_function(field.bytes()));
      imports_any |= number == 8;
    });
    if (ir_version <= 0 || model.graph.outputs.empty()) reject("it has no IR version, or no graph with outputs");
    if (!imports_any) reject("it names no opset, and may be cut short");
    return model;
  }

 private:
  void count_field() {
    if (++fields_ > kMostFields) reject("it has over 2^22 fields, besides those of its tensors");
  }

  template <typename Visit>
  void for_each(std::string_view message, Visit visit) {
    Field::for_each(message, [&](Field& field) {
      count_field();
      visit(field);
    });
  }

  template <typename T>
  void add(std::vector<T>& list, T number) {
    count_field();
    list.push_back(number);
  }

  // Calls `visit` with the bytes of each field of this number.
  template <typename Visit>
  void within(std::string_view message, std::uint32_t number, Visit visit) {
    for_each(message, [&](Field& field) {
      if (field.number() == number) visit(field.bytes());
    });
  }

  // Some exporters write -1 for an extent that is left open.
  Dimension parse_dimension(std::string_view message) {
    Dimension dimension;
    for_each(message, [&](Field& field) {
      if (field.number() == 1) dimension.extent = field.integer();
      if (field.number() == 2) dimension.name = field.bytes();
    });
    if (dimension.extent.value_or(0) < 0) dimension.extent.reset();
    return dimension;
  }

  ValueInfo parse_value_info(std::string_view message) {
    ValueInfo info;
    const auto read_shape = [&](std::string_view shape) {
      std::vector<Dimension>& axes = info.shape.emplace();
      within(shape, 1, [&](std::string_view axis) {
        if (axes.size() == kMaxRank) reject("an input or an output has over 32 axes");
        axes.push_back(parse_dimension(axis));
      });
    };
    const auto read_tensor_type = [&](std::string_view type) {
      for_each(type, [&](Field& field) {
        if (field.number() == 1) info.data_type = field.integer();
        if (field.number() == 2) read_shape(field.bytes());
      });
    };
    for_each(message, [&](Field& field) {
      if (field.number() == 1) info.name = field.bytes();
      if (field.number() == 2) within(field.bytes(), 1, read_tensor_type);
    });
    return info;
  }

  void add_attribute(Attributes& attributes, std::string_view message, int depth) {
    std::string_view name;
    Attribute attribute;
    for_each(message, [&](Field& field) {
      const std::uint32_t number = field.number();
      if (number == 1) name = field.bytes();
      if (number == 2 || number == 7) field.numbers<float>([&](float value) { add(attribute.floats, value); });
      if (number == 3 || number == 8) {
        field.numbers<std::int64_t>([&](std::int64_t value) { add(attribute.integers, value); });
      }
      if (number == 4 || number == 9) attribute.strings.emplace_back(field.bytes());
      if (number == 5) attribute.tensor = parse_tensor(field.bytes());
      if (number == 6) attribute.graph = std::make_shared<GraphProto>(parse_graph(field.bytes(), depth + 1));
      if (number == 21) attribute.reference = field.bytes();
    });
    attributes[std::string(name)] = std::move(attribute);
  }

  NodeProto parse_node(std::string_view message, int depth) {
    NodeProto node;
    for_each(message, [&](Field& field) {
      const std::uint32_t number = field.number();
      if (number == 1) node.inputs.emplace_back(field.bytes());
      if (number == 2) node.outputs.emplace_back(field.bytes());
      if (number == 3) node.name = field.bytes();
      if (number == 4) node.op = field.bytes();
      if (number == 5) add_attribute(node.attributes, field.bytes(), depth);
      if (number == 7) node.domain = domain_of(field.bytes());
      if (number == 8) node.overload = field.bytes();
    });
    if (node.op.empty()) reject("the node " + quote(node.name) + " has no op");
    return node;
  }

  GraphProto parse_graph(std::string_view message, int depth) {
    if (depth > kMostNesting) reject("its graphs are nested more than 32 deep");
    GraphProto graph;
    for_each(message, [&](Field& field) {
      const std::uint32_t number = field.number();
      if (number == 1) graph.nodes.push_back(parse_node(field.bytes(), depth));
      if (number == 5) graph.initializers.push_back(parse_tensor(field.bytes()));
      if (number == 11) graph.inputs.push_back(parse_value_info(field.bytes()));
      if (number == 12) graph.outputs.push_back(parse_value_info(field.bytes()));
      if (number == 15) graph.has_sparse_initializers = true;
    });
    return graph;
  }

  void note_opset(std::string_view message, std::int64_t& opset) {
    std::string_view domain;
    std::int64_t version = 0;
    for_each(message, [&](Field& field) {
      if (field.number() == 1) domain = domain_of(field.bytes());
      if (field.number() == 2) version = field.integer();
    });
    if (domain.empty()) opset = version;
  }

  FunctionProto parse_function(std::string_view message) {
    FunctionProto function;
    for_each(message, [&](Field& field) {
      const std::uint32_t number = field.number();
      if (number == 1) function.name = field.bytes();
      if (number == 4) function.body.inputs.push_back({std::string(field.bytes())});
      if (number == 5) function.body.outputs.push_back({std::string(field.bytes())});
      if (number == 7) function.body.nodes.push_back(parse_node(field.bytes(), 0));
      if (number == 9) note_opset(field.bytes(), function.opset);
      if (number == 10) function.domain = domain_of(field.bytes());
      if (number == 11) add_attribute(function.defaults, field.bytes(), 0);
      if (number == 13) function.overload = field.bytes();
    });
    return function;
  }

  std::int64_t fields_ = 0;
};

bool is_listed(std::int64_t data_type) { return data_type >= 0 && data_type < std::ssize(kDataTypes); }

}  // namespace

TensorProto parse_tensor(std::string_view message) {
  TensorProto tensor{.message = message};
  std::int64_t room = kMostElements;
  const auto add_axis = [&](std::int64_t extent) {
    if (extent < 0 || extent > room || tensor.shape.size() == kMaxRank) {
      reject("a tensor has a negative extent, over 2^48 elements or over 32 axes");
    }
    room /= std::max<std::int64_t>(extent, 1);
    tensor.shape.push_back(extent);
  };
  Field::for_each(message, [&](Field& field) {
    if (field.number() == 1) field.numbers<std::int64_t>(add_axis);
    if (field.number() == 2) tensor.data_type = field.integer();
    if (field.number() == 8) tensor.name = field.bytes();
  });
  return tensor;
}

ModelProto parse_model(std::string_view bytes) try { return Parser().parse_model(bytes); } catch (const Error&) {
  reject_impostor(bytes);
  throw;
}

std::optional<DType> dtype_numbered(std::int64_t data_type) {
  return is_listed(data_type) ? kDataTypes[data_type].dtype : std::nullopt;
}

std::string data_type_name(std::int64_t data_type) {
  return is_listed(data_type) ? std::string(kDataTypes[data_type].name) : "data type " + std::to_string(data_type);
}

}  // namespace sinter::onnx
