#include "fusers/registered/matching.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "fusers/segment.h"
#include "ir/block_format.h"
#include "ir/named_call.h"
#include "runtime/submission.h"

namespace sinter {
namespace {

OpAttributes primitive_attributes(const Graph& graph, const Node& node) {
  if (node.op == Op::kConstant) return {{"bits", node.bits()}};
  if (node.op == Op::kDequantize) return {{"format", std::string(block_format(node).name)}};
  if (node.op == Op::kConcat || node.op == Op::kTake || node.op_class() == OpClass::kAlongAxis) {
    return {{"axis", node.axis()}};
  }
  if (node.op_class() != OpClass::kReduction) return {};
  Shape axes;
  for (int axis = 0; axis < std::ssize(graph.operand(node).shape); ++axis) {
    if (node.reduces(axis)) axes.push_back(axis);
  }
  return {{"axes", axes}};
}

NamedCall call_of(const Graph& graph, const Node& node) {
  if (node.op == Op::kCall) return named_call(node);
  return {std::string(info(node.op).name), primitive_attributes(graph, node), {}, {{node.dtype, node.shape}}};
}

bool has_dtypes(const Kernel& kernel, const Graph& graph, const Node& node) {
  if (node.operands.empty()) return kernel.dtypes == std::vector{node.dtype};
  return std::ranges::equal(kernel.dtypes, node.operands, {}, {}, [&](NodeId id) { return graph[id].dtype; });
}

void add_input(Match& match, const Graph& graph, NodeId id, bool as_view) {
  const Node& node = graph[id];
  View view = as_view ? node.view() : View{node.shape, contiguous_strides(node.shape)};
  match.call.inputs.push_back({node.dtype, std::move(view.shape), std::move(view.strides), view.offset});
  match.sources.push_back(as_view ? node.operands[0] : id);
}

void add_inputs(Match& match, const Graph& graph, NodeId id, absl::FunctionRef<bool(NodeId)> as_view) {
  if (graph[id].op == Op::kView) {
    add_input(match, graph, id, true);
  } else {
    for (const NodeId operand : graph[id].operands) add_input(match, graph, operand, as_view(operand));
  }
}

// False if the kernel's names are not the op's.
bool add_outputs(Match& match, const NamedCall& named) {
  const std::vector<std::string>& wanted = match.kernel->outputs;
  if (named.outputs.size() == 1 && wanted.size() <= 1) {
    match.output_numbers = {0};
  } else {
    if (!std::ranges::is_permutation(wanted, named.output_names)) return false;
    for (const std::string& name : wanted) {
      match.output_numbers.push_back(std::ranges::find(named.output_names, name) - named.output_names.begin());
    }
  }
  for (const std::size_t number : match.output_numbers) match.call.outputs.push_back(named.outputs[number]);
  return true;
}

// The node, and the views through which the kernel reads.
Work work_of(const Graph& graph, NodeId id, const Match& match) {
  std::vector<NodeId> nodes = {id};
  for (const NodeId operand : graph[id].operands) {
    if (std::ranges::count(match.sources, operand) == 0) nodes.push_back(operand);
  }
  sort_and_deduplicate(nodes);
  Work work = CostModel::work(graph, nodes, std::span(&id, 1));
  for (const auto& [dtype, shape] : match.call.outputs) {
    work.bytes += static_cast<double>(element_count(shape)) * item_size(dtype);
  }
  work.bytes -= static_cast<double>(graph[id].bytes());
  return work;
}

// Fills in the match's time, or says why it has none.
std::optional<std::string> appraise(const Graph& graph, NodeId id, const KernelRegistry& registry,
                                    const CostModel& costs, Match& match) {
  const Kernel& kernel = *match.kernel;
  try {
    if (auto refusal = kernel.refuse ? kernel.refuse(match.call, costs.device()) : std::nullopt) return refusal;
    if (!registry.is_available(kernel)) return "it is not available on this machine";
    const Work work = work_of(graph, id, match);
    match.seconds =
        kernel.seconds ? kernel.seconds(match.call, costs.device()) : costs.seconds(work, kernel.efficiency);
    match.usual_seconds = costs.seconds(work);
  } catch (...) {
    return std::string("asking it threw: ") + current_failure(ErrorCode::kProviderFailed)->what();
  }
  if (!std::isfinite(match.seconds) || match.seconds < 0) return "its time is negative or not finite";
  return std::nullopt;
}

// A kernel that leaves a view to be copied first is charged for that.
void choose(std::vector<Match>& accepted, const Graph& graph, const CostModel& costs,
            absl::FunctionRef<bool(NodeId)> is_view, Matches& matches) {
  const auto total_seconds = [&](const Match& match) {
    double seconds = match.seconds;
    for (const NodeId& source : match.sources) {
      if (is_view(source)) seconds += costs.seconds(CostModel::work(graph, {&source, 1}, {&source, 1}));
    }
    return seconds;
  };
  const auto best = std::ranges::min_element(accepted, {}, total_seconds);
  for (const Match& other : accepted) {
    if (&other == &*best) continue;
    matches.objections.push_back(absl::StrFormat("%s: it takes %.2f us, against %.2f", other.kernel->name,
                                                 1e6 * total_seconds(other), 1e6 * total_seconds(*best)));
    matches.others.push_back(other);
  }
  matches.best = std::move(*best);
}

}  // namespace

Matcher::Matcher(const KernelRegistry& registry, const DeviceProperties& device, bool optional_kernels)
    : registry_(&registry), costs_(device), kernels_(registry.all()) {
  std::erase_if(kernels_, [&](const auto& kernel) {
    return kernel->backend != device.backend || (kernel->available && !optional_kernels);
  });
}

Matches Matcher::match(const Graph& graph, NodeId id, absl::FunctionRef<bool(NodeId)> can_absorb) const {
  const Node& node = graph[id];
  const auto is_for_primitive = [&](const auto& kernel) { return kernel->op == info(node.op).name; };
  if (node.op != Op::kCall && std::ranges::none_of(kernels_, is_for_primitive)) return {};
  const NamedCall named = call_of(graph, node);
  const auto is_view = [&](NodeId operand) { return graph[operand].op == Op::kView && can_absorb(operand); };

  Matches matches;
  std::vector<Match> accepted;
  for (const auto& kernel : kernels_) {
    if (kernel->op != named.op || !has_dtypes(*kernel, graph, node)) continue;
    const auto attempt = [&](bool with_views) -> std::optional<std::string> {
      Match match{kernel, {named.op, named.attributes}};
      if (!add_outputs(match, named)) return "the op's outputs are " + absl::StrJoin(named.output_names, ", ");
      add_inputs(match, graph, id, [&](NodeId operand) { return with_views && is_view(operand); });
      std::optional<std::string> refusal = appraise(graph, id, *registry_, costs_, match);
      if (!refusal) accepted.push_back(std::move(match));
      return refusal;
    };
    const bool has_views = kernel->reads_views && node.op != Op::kView && std::ranges::any_of(node.operands, is_view);
    if (has_views && !attempt(true)) continue;
    if (const auto refusal = attempt(false)) matches.objections.push_back(kernel->name + ": " + *refusal);
  }
  if (!accepted.empty()) choose(accepted, graph, costs_, is_view, matches);
  return matches;
}

}  // namespace sinter
