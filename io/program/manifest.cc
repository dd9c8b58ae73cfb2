#include "io/program/manifest.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "io/bad_file.h"
#include "io/quote.h"
#include "ir/intern.h"
#include "runtime/flat_buffer.h"

namespace sinter::manifest {
namespace {

// A function has a graph for each device, and reading each graph goes through all of the function's outputs.
constexpr std::size_t kMostDevices = 256;

void require(bool condition, const char* problem) {
  if (!condition) reject("in its manifest, ", problem);
}

[[noreturn]] void refuse_name(const char* kind, const std::string& name) {
  reject("its manifest has the unknown ", kind, " ", quote(name));
}

Op op_named(const std::string& name) {
  const Op* op = std::ranges::find(kAllOps, name, [](Op each) { return info(each).name; });
  if (op == std::end(kAllOps)) refuse_name("op", name);
  return *op;
}

class FunctionChecker {
 public:
  FunctionChecker(const ManifestT& manifest, const FunctionT& function) : manifest_(manifest), function_(function) {}

  void check() const {
    require(function_.graphs.size() <= kMostDevices, "a function has more than 256 graphs");
    for (const auto& input : function_.inputs) {
      type_of(*input->type);
      require(input->device < manifest_.devices.size(), "an input's device is not there");
    }
    for (const auto& output : function_.outputs) check_output(*output);
    const std::string problem = problem_with_names(function_);
    require(problem.empty(), problem.c_str());
    for (std::size_t i = 0; i < function_.graphs.size(); ++i) check_graph(i);
  }

 private:
  // Returns the device of the argument or weight.
  std::uint32_t check_given(Source source, std::uint64_t index, const TensorType& type) const {
    if (source == Source::Argument) {
      require(index < function_.inputs.size(), "an argument is not there");
      require(type_of(*function_.inputs[index]->type) == type, "an argument is read as another type");
      return function_.inputs[index]->device;
    }
    require(source == Source::Weight, "a tensor has no source");
    require(index < manifest_.weights.size(), "a weight is not there");
    const TensorType weight = type_of(*manifest_.weights[index]->type);
    require(weight.dtype == type.dtype && bytes_of(weight) == bytes_of(type), "a weight is read as another type");
    return manifest_.weights[index]->device;
  }

  void check_output(const OutputT& output) const {
    const TensorType type = type_of(*output.type);
    if (output.source != Source::Computed) {
      check_given(output.source, output.value, type);
      return;
    }
    require(output.graph < function_.graphs.size() && output.value < function_.graphs[output.graph]->nodes.size(),
            "an output's node is not there");
    const NodeT& node = *function_.graphs[output.graph]->nodes[output.value];
    require(op_named(node.op) != Op::kInput && type_of(*node.type) == type, "an output is not what its node computes");
  }

  void check_graph(std::size_t index) const {
    const GraphT& saved = *function_.graphs[index];
    require(saved.device < manifest_.devices.size(), "a graph's device is not there");
    const sinter::Graph graph = graph_of(function_, index);
    require(!graph.outputs.empty(), "a graph has no output");
    try {
      verify(graph);
    } catch (const Error& error) {
      require(false, error.what());
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      const NodeT& node = *saved.nodes[id];
      if (graph[id].op == Op::kInput) {
        require(check_given(node.source, node.value, type_of(*node.type)) == saved.device,
                "a graph reads a tensor of another device");
      } else if (graph[id].op == Op::kScalar) {
        require(node.source >= Source::Number && node.source <= Source::Counter, "a scalar has no source");
      } else {
        require(node.source == Source::Computed, "a node that is computed has a source");
      }
    }
  }

  const ManifestT& manifest_;
  const FunctionT& function_;
};

void check(const ManifestT& manifest) {
  require(!manifest.functions.empty(), "there is no function");
  require(manifest.devices.size() <= kMostDevices, "there are more than 256 devices");
  for (const auto& device : manifest.devices) require(device->index >= 0, "a device's index is negative");
  std::set<std::string_view> names;
  for (const auto& weight : manifest.weights) {
    type_of(*weight->type);
    require(weight->device < manifest.devices.size(), "a weight's device is not there");
    require(weight->name.empty() || names.insert(weight->name).second, "two weights have one name");
  }
  for (const auto& function : manifest.functions) FunctionChecker(manifest, *function).check();
}

void count_type(FlatBufferCheck& check, const Type* type) { check.count(type->dtype(), type->shape()); }

void count_names(FlatBufferCheck& check, const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* names) {
  if (names == nullptr) return;
  check.count(names);
  for (const flatbuffers::String* name : *names) check.count(name);
}

void count_function(FlatBufferCheck& check, const Function& function) {
  check.count(function.inputs(), function.outputs(), function.graphs());
  count_names(check, function.input_names());
  count_names(check, function.output_names());
  for (const Input* input : *function.inputs()) count_type(check, input->type());
  for (const Output* output : *function.outputs()) count_type(check, output->type());
  for (const Graph* graph : *function.graphs()) {
    check.count(graph->nodes());
    for (const Node* node : *graph->nodes()) {
      check.count(node->op(), node->operands(), node->attributes(), node->tag());
      count_type(check, node->type());
    }
  }
}

const Manifest& verified(const Bytes& bytes) {
  FlatBufferCheck check(bytes, "its manifest");
  // Functions are verified and counted one by one, since the verifier itself would walk a shared list of names for
  // each.
  flatbuffers::Verifier parts = check.verifier();
  check.require(parts.VerifyOffset(0) != 0);
  const auto& root = *flatbuffers::GetRoot<flatbuffers::Table>(bytes.data());
  check.require(root.VerifyTableStart(parts) && root.VerifyOffsetRequired(parts, Manifest::VT_FUNCTIONS));
  const Manifest& manifest = *GetManifest(bytes.data());
  check.require(parts.VerifyVector(manifest.functions()));
  for (const Function* function : *manifest.functions()) {
    check.require(function->Verify(parts));
    count_function(check, *function);
  }

  flatbuffers::Verifier whole = check.verifier();
  check.require(VerifyManifestBuffer(whole));
  check.count(manifest.build(), manifest.devices(), manifest.weights(), manifest.functions());
  count_names(check, manifest.providers());
  for (const Device* device : *manifest.devices()) check.count(device->backend());
  for (const Weight* weight : *manifest.weights()) {
    check.count(weight->name());
    count_type(check, weight->type());
  }
  return manifest;
}

}  // namespace

Bytes encode(const ManifestT& manifest) {
  flatbuffers::FlatBufferBuilder builder;
  FinishManifestBuffer(builder, Manifest::Pack(builder, &manifest));
  const ByteView bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

ManifestT decode(const Bytes& bytes) {
  ManifestT manifest;
  verified(bytes).UnPackTo(&manifest);
  check(manifest);
  return manifest;
}

std::unique_ptr<TypeT> save_type(const TensorType& type) {
  auto saved = std::make_unique<TypeT>();
  saved->dtype = name(type.dtype);
  saved->shape.assign(type.shape.begin(), type.shape.end());
  return saved;
}

TensorType type_of(const TypeT& type) {
  const DType* dtype = std::ranges::find(kAllDTypes, type.dtype, [](DType each) { return name(each); });
  if (dtype == std::end(kAllDTypes)) refuse_name("dtype", type.dtype);
  require(type.shape.size() <= kMaxRank, "a shape has too many axes");
  std::int64_t bytes = item_size(*dtype);
  for (const std::int64_t extent : type.shape) {
    require(extent >= 0, "an extent is negative");
    require(!__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes), "a shape is too large");
  }
  return {*dtype, Shape(type.shape.begin(), type.shape.end())};
}

std::string type_text(const TensorType& type) { return std::string(name(type.dtype)) + to_string(type.shape); }

std::uint64_t bytes_of(const TensorType& type) { return element_count(type.shape) * item_size(type.dtype); }

std::string problem_with_names(const FunctionT& function) {
  const std::vector<std::string>& inputs = function.input_names;
  const std::vector<std::string>& outputs = function.output_names;
  if (!inputs.empty() && inputs.size() != function.inputs.size()) {
    return absl::StrCat("there are ", inputs.size(), " names for ", function.inputs.size(), " inputs");
  }
  if (!outputs.empty() && outputs.size() != function.outputs.size()) {
    return absl::StrCat("there are ", outputs.size(), " names for ", function.outputs.size(), " outputs");
  }
  return std::set(inputs.begin(), inputs.end()).size() < inputs.size() ? "two inputs have one name" : "";
}

std::vector<std::uint64_t> stored_weight_bytes(const ManifestT& manifest) {
  std::vector<std::uint64_t> sizes;
  for (const auto& weight : manifest.weights) {
    if (weight->name.empty()) sizes.push_back(bytes_of(type_of(*weight->type)));
  }
  return sizes;
}

sinter::Graph graph_of(const FunctionT& function, std::size_t index) {
  sinter::Graph graph;
  std::int64_t inputs = 0;
  std::int64_t scalars = 0;
  std::int64_t checks = 0;
  graph.nodes.reserve(function.graphs[index]->nodes.size());
  for (const auto& saved : function.graphs[index]->nodes) {
    const auto [dtype, shape] = type_of(*saved->type);
    sinter::Node node{.op = op_named(saved->op),
                      .dtype = dtype,
                      .shape = shape,
                      .operands = {saved->operands.begin(), saved->operands.end()},
                      .attributes = Attributes(saved->attributes.begin(), saved->attributes.end()),
                      .strict = saved->strict,
                      .rounded = saved->rounded,
                      .repetition = saved->repetition,
                      .tag = intern(saved->tag)};
    if (node.op == Op::kInput) node.attributes.push_back(inputs++);
    if (node.op == Op::kScalar) node.attributes.push_back(scalars++);
    if (checks_indices(node.op)) node.attributes.push_back(checks++);
    graph.nodes.push_back(std::move(node));
  }
  std::vector<bool> is_output(graph.size());
  for (const auto& output : function.outputs) {
    if (output->source != Source::Computed || output->graph != index || is_output[output->value]) continue;
    is_output[output->value] = true;
    graph.outputs.push_back(static_cast<NodeId>(output->value));
  }
  return graph;
}

}  // namespace sinter::manifest
