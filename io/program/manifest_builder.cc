#include "io/program/manifest_builder.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tensor/service.h"
#include "tensor/trace.h"

namespace sinter {
namespace {

using manifest::save_type;
using manifest::Source;

[[noreturn]] void refuse(const std::string& problem) {
  throw Error(ErrorCode::kInvalidArgument, "save_program: " + problem);
}

template <typename T>
T& append(std::vector<std::unique_ptr<T>>& tables) {
  return *tables.emplace_back(std::make_unique<T>());
}

// Builds a manifest, and numbers the devices and the weights as it meets them.
class ManifestBuilder : public DescribedProgram {
 public:
  explicit ManifestBuilder(const NamedTensors& left_out) : left_out_(left_out) {
    for (const auto& named : left_out) {
      if (named.first.empty() || !named.second.defined()) {
        refuse("a weight that is left out needs a name and a tensor, and \"" + named.first + "\" lacks one");
      }
      if (const Identity identity = identity_of(named.second); identity.buffer != nullptr) {
        names_.emplace(identity, &named);
      }
    }
  }

  void add(const Traced& traced) {
    const detail::Trace& trace = *traced.trace();
    manifest::FunctionT& function = append(manifest.functions);
    function.draws = trace.draws();
    function.fuse = trace.options().fuse;
    input_of_.clear();
    for (std::size_t i = 0; i < traced.arguments().size(); ++i) {
      const auto& [type, device, defined, moved] = traced.arguments()[i];
      if (!defined) continue;
      input_of_[i] = function.inputs.size();
      manifest::InputT& input = append(function.inputs);
      input.type = save_type(type);
      input.device = number_of(DeviceContext::open(device));
      input.moved = moved;
    }
    for (const Replay& replay : trace.replays()) add_graph(replay.traced(), append(function.graphs));
    add_outputs(trace, function);
    check_signature_is_new();
  }

  // A weight that nothing reads is most likely not the tensor that the function captured, which would then be stored.
  void check_all_are_read() const {
    for (const auto& [name, weight] : left_out_) {
      if (weight.size() == 0 || weight_of_.contains(identity_of(weight))) continue;
      refuse("the weight \"" + name +
             "\" is to be left out, but no trace reads its memory; leave out the very tensors that are captured, and "
             "evaluate a view or a fill before it is traced");
    }
  }

 private:
  // A reshaped weight is another tensor with the same storage. Weights that are only equal, such as two fills that were
  // evaluated together, may share a buffer too, but come from different nodes.
  struct Identity {
    friend auto operator<=>(const Identity&, const Identity&) = default;

    /// Null for an empty or pending tensor.
    const Buffer* buffer;
    NodeId node;
    DType dtype;
  };

  static Identity identity_of(const Tensor& tensor) {
    const Storage storage = storage_of(tensor);
    return {storage.buffer.get(), storage.outcome.node, tensor.dtype()};
  }

  std::uint32_t number_of(DeviceContext& device) {
    const auto number = static_cast<std::uint32_t>(std::ranges::find(devices, &device) - devices.begin());
    if (number < devices.size()) return number;
    devices.push_back(&device);
    manifest::DeviceT& saved = append(manifest.devices);
    saved.backend = device.properties().backend;
    saved.index = device.device().index;
    return number;
  }

  std::size_t number_of(const Tensor& constant) {
    const Identity identity = identity_of(constant);
    const std::size_t number = manifest.weights.size();
    if (constant.size() != 0 && !weight_of_.emplace(identity, number).second) return weight_of_.at(identity);
    const auto named = names_.find(identity);
    const Tensor& tensor = named != names_.end() ? named->second->second : stored.emplace_back(constant);
    manifest::WeightT& weight = append(manifest.weights);
    weight.type = save_type({tensor.dtype(), tensor.shape()});
    weight.device = number_of(LazyValue::of(tensor).device);
    if (named != names_.end()) weight.name = named->second->first;
    return number;
  }

  void add_graph(const TracedGraph& traced, manifest::GraphT& graph) {
    graph.device = number_of(*traced.device);
    for (const Node& node : traced.graph.nodes) {
      manifest::NodeT& saved = append(graph.nodes);
      saved.op = info(node.op).name;
      saved.type = save_type({node.dtype, node.shape});
      saved.operands.assign(node.operands.begin(), node.operands.end());
      saved.attributes.assign(node.attributes.begin(), node.attributes.end());
      saved.strict = node.strict;
      saved.repetition = node.repetition;
      saved.rounded = node.rounded;
      saved.tag = node.tag;
      if (node.op == Op::kInput || node.op == Op::kScalar || checks_indices(node.op)) saved.attributes.pop_back();
      if (node.op == Op::kInput) {
        const TracedGraph::Input& input = traced.inputs[node.slot()];
        saved.source = input.constant.defined() ? Source::Weight : Source::Argument;
        saved.value = input.constant.defined() ? number_of(input.constant) : input_of_.at(input.argument);
      } else if (node.op == Op::kScalar) {
        const auto is_among = [&](const auto& slots) { return std::ranges::binary_search(slots, node.slot()); };
        saved.source = is_among(traced.seeds)      ? Source::Seed
                       : is_among(traced.counters) ? Source::Counter
                                                   : Source::Number;
        saved.value = traced.scalars[node.slot()];
      }
    }
  }

  void add_outputs(const detail::Trace& trace, manifest::FunctionT& function) {
    using Kind = TracedFunction::Alias::Kind;
    struct Output {
      TensorType type;
      Source source = Source::Computed;
      std::uint64_t value = 0;
      std::uint32_t graph = 0;
    };
    std::map<std::size_t, Output> outputs;  // By the position among the results, some of which are undefined.
    for (std::uint32_t graph = 0; graph < trace.replays().size(); ++graph) {
      const TracedGraph& traced = trace.replays()[graph].traced();
      for (std::size_t i = 0; i < traced.results.size(); ++i) {
        const NodeId id = traced.graph.outputs[i];
        outputs[traced.results[i]] = {{traced.graph[id].dtype, traced.graph[id].shape}, Source::Computed, id, graph};
      }
    }
    for (const auto& [result, kind, source, constant] : trace.aliases()) {
      if (kind == Kind::kEarlierResult) {
        outputs[result] = outputs.at(source);
      } else if (kind == Kind::kConstant) {
        outputs[result] = {{constant.dtype(), constant.shape()}, Source::Weight, number_of(constant)};
      } else {
        manifest::InputT& input = *function.inputs[input_of_.at(source)];
        input.moved = false;  // It has a second handle during the run.
        outputs[result] = {manifest::type_of(*input.type), Source::Argument, input_of_.at(source)};
      }
    }
    for (const auto& [result, output] : outputs) {
      manifest::OutputT& saved = append(function.outputs);
      saved.type = save_type(output.type);
      saved.source = output.source;
      saved.value = output.value;
      saved.graph = output.graph;
    }
  }

  void check_signature_is_new() {
    std::string types;
    for (const auto& input : manifest.functions.back()->inputs) {
      absl::StrAppend(&types, types.empty() ? "" : ", ", manifest::type_text(manifest::type_of(*input->type)));
    }
    if (signatures_.insert(types).second) return;
    refuse("two traces take (" + types + "), so a call could not choose between them");
  }

  const NamedTensors& left_out_;
  std::map<Identity, const NamedTensors::value_type*> names_;
  std::map<Identity, std::size_t> weight_of_;
  std::set<std::string> signatures_;
  /// For the trace that is being added, by the position among its arguments, some of which are undefined.
  std::map<std::size_t, std::size_t> input_of_;
};

}  // namespace

DescribedProgram describe_program(const std::vector<Traced>& traces, const SaveProgramOptions& options) {
  if (traces.empty()) refuse("there is no trace to save");
  ManifestBuilder builder(options.left_out);
  for (const Traced& traced : traces) builder.add(traced);
  builder.check_all_are_read();

  for (const auto& function : builder.manifest.functions) {
    function->input_names = options.input_names;
    function->output_names = options.output_names;
    if (const std::string problem = manifest::problem_with_names(*function); !problem.empty()) refuse(problem);
  }
  return {std::move(builder.manifest), std::move(builder.devices), std::move(builder.stored)};
}

}  // namespace sinter
