#include "onnx/network.h"

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "io/bad_file.h"
#include "io/quote.h"
#include "onnx/ops/ops.h"
#include "onnx/stored_tensors.h"

namespace sinter::onnx {
namespace {

// Functions that call each other twice could otherwise make any number.
constexpr std::int64_t kMostNodes = std::int64_t{1} << 20;
// Each expansion also copies or goes through the names and attributes.
constexpr std::size_t kMostExpandedBytes = std::size_t{512} << 20;

// The attributes that name a data type.
constexpr std::string_view kTypeAttributes[] = {"to", "dtype", "output_dtype", "output_datatype"};

class Builder {
 public:
  explicit Builder(const ModelProto& model) {
    for (const FunctionProto& each : model.functions) functions_[{each.domain, each.name, each.overload}] = &each;
    for (const auto* ports : {&model.graph.inputs, &model.graph.outputs}) {
      for (const ValueInfo& port : *ports) {
        if (port.data_type == 0) {
          lacking_.insert("the type of " + quote(port.name) + " (it is not declared as a tensor)");
        } else {
          check_type(port.data_type);
        }
      }
    }
  }

  /// `given` are the attributes of the function that the graph is in.
  Network build(const GraphProto& graph, std::int64_t opset, const Attributes& given, int depth) {
    if (depth > kMostNesting) reject("its functions call each other more than 32 deep");
    if (opset > kNewestOpset) lacking_.insert(absl::StrCat("opset ", opset, " (the newest is ", kNewestOpset, ")"));
    if (graph.has_sparse_initializers) lacking_.insert("sparse initializers");
    for (const TensorProto& tensor : graph.initializers) {
      charge(sizeof(Value) + tensor.name.size());
      check_type(tensor.data_type);
    }
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const ValueInfo& port : *ports) charge(port.name);
    }
    Network network{&graph};
    for (const NodeProto& proto : graph.nodes) {
      if (++nodes_ > kMostNodes) reject("it has over 2^20 nodes once its functions are expanded");
      charge(proto.domain.size() + proto.op.size() + proto.overload.size());
      for (const auto* names : {&proto.inputs, &proto.outputs}) {
        for (const std::string& name : *names) charge(name);
      }
      network.nodes.push_back({&proto, opset, resolve(proto.attributes, given)});
      define(network.nodes.back(), given, depth);
    }
    return network;
  }

  [[nodiscard]] const std::set<std::string>& lacking() const { return lacking_; }

 private:
  void charge(std::size_t bytes) {
    expanded_bytes_ += bytes;
    if (expanded_bytes_ <= kMostExpandedBytes) return;
    reject("its names and attributes take over 512 MiB once its functions are expanded");
  }
  void charge(const std::string& text) { charge(sizeof(std::string) + text.size()); }

  // An attribute that `attributes` has already stays as it is.
  void add(Attributes& attributes, const std::string& name, const Attribute& attribute) {
    charge(sizeof attribute + name.size() + attribute.reference.size() + std::span(attribute.integers).size_bytes() +
           std::span(attribute.floats).size_bytes() + (attribute.tensor ? attribute.tensor->name.size() : 0));
    for (const std::string& text : attribute.strings) charge(text);
    attributes.emplace(name, attribute);
  }

  Attributes resolve(const Attributes& own, const Attributes& given) {
    Attributes resolved;
    for (const auto& [name, attribute] : own) {
      charge(attribute.reference);
      if (attribute.reference.empty()) {
        add(resolved, name, attribute);
      } else if (const auto found = given.find(attribute.reference); found != given.end()) {
        add(resolved, name, found->second);
      }
    }
    return resolved;
  }

  void check_type(std::int64_t data_type) {
    if (!dtype_numbered(data_type)) lacking_.insert("the type " + data_type_name(data_type));
  }

  void check_types(const Node& node) {
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.tensor) check_type(attribute.tensor->data_type);
      const bool names_type = std::ranges::count(kTypeAttributes, name) > 0 && attribute.integers.size() == 1;
      if (names_type && attribute.integers[0] != 0) check_type(attribute.integers[0]);
    }
  }

  void define(Node& node, const Attributes& given, int depth) {
    const NodeProto& proto = *node.proto;
    if (const auto found = functions_.find({proto.domain, proto.op, proto.overload}); found != functions_.end()) {
      const FunctionProto& function = *found->second;
      for (const auto& [name, attribute] : function.defaults) add(node.attributes, name, attribute);
      const std::int64_t opset = function.opset != 0 ? function.opset : node.opset;
      node.bodies.push_back(build(function.body, opset, node.attributes, depth + 1));
      return;
    }
    if (proto.domain.empty() && proto.op == "If") {
      for (const char* branch : {"then_branch", "else_branch"}) {
        const std::shared_ptr<const GraphProto>& graph = node.attributes[branch].graph;
        if (graph == nullptr || proto.inputs.size() != 1) reject("an If lacks a branch or its condition");
        node.bodies.push_back(build(*graph, node.opset, given, depth + 1));
      }
      return;
    }
    const std::string op = proto.domain.empty() ? proto.op : absl::StrCat(proto.domain, ".", proto.op);
    node.definition = proto.domain.empty() ? find_op(proto.op) : nullptr;
    if (node.definition == nullptr) {
      lacking_.insert("the op " + quote(op));
    } else if (node.opset < node.definition->oldest_opset) {
      lacking_.insert(absl::StrCat("the op ", quote(op), " of opset ", node.opset));
    } else {
      check_types(node);
    }
  }

  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*> functions_;
  std::set<std::string> lacking_;
  std::int64_t nodes_ = 0;
  std::size_t expanded_bytes_ = 0;
};

// A function's own tensors are loaded once, however often it is called.
class Loader {
 public:
  Loader(const std::filesystem::path& path, Device device) : external_{path}, device_(device) {}

  void load(Network& network) {
    for (const TensorProto& tensor : network.proto->initializers) network.constants[tensor.name] = value_of(tensor);
    for (Node& node : network.nodes) {
      const auto value = node.attributes.find("value");
      if (node.definition != nullptr && value != node.attributes.end() && value->second.tensor) {
        node.value = value_of(*value->second.tensor);
      }
      for (Network& body : node.bodies) load(body);
    }
  }

 private:
  const Value& value_of(const TensorProto& tensor) {
    const auto found = loaded_.find(tensor.message.data());
    if (found != loaded_.end()) return found->second;
    return loaded_[tensor.message.data()] = load_tensor(tensor, external_, device_);
  }

  ExternalData external_;
  Device device_;
  std::map<const char*, Value> loaded_;
};

}  // namespace

Network build_network(const ModelProto& model, const std::filesystem::path& path, Device device) {
  Builder builder(model);
  Network network = builder.build(model.graph, model.opset, {}, 0);
  if (!builder.lacking().empty()) {
    throw Error(ErrorCode::kUnsupported, "it needs what Sinter lacks: " + absl::StrJoin(builder.lacking(), ", "));
  }
  Loader(path, device).load(network);
  return network;
}

}  // namespace sinter::onnx
