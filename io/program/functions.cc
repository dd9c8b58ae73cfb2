#include "io/program/functions.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensor/lazy_value.h"
#include "tensor/service.h"

namespace sinter {
namespace {

using manifest::Source;

TracedGraph bind_slots(const manifest::GraphT& saved, Graph graph, std::span<const Tensor> weights, Location location) {
  TracedGraph traced;
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    node.location = location;
    const Source source = saved.nodes[id]->source;
    const std::uint64_t value = saved.nodes[id]->value;
    if (source == Source::Argument) traced.inputs.push_back({.node = id, .argument = value});
    if (source == Source::Weight) traced.inputs.push_back({.node = id, .constant = weights[value]});
    if (source == Source::Seed) traced.seeds.push_back(node.slot());
    if (source == Source::Counter) traced.counters.push_back(node.slot());
    if (node.op == Op::kScalar) traced.scalars.push_back(value);
    if (checks_indices(node.op)) {
      traced.checks.push_back({id, node.axis(), graph.operand(node).shape[node.axis()], node.tag, location});
    }
  }
  traced.graph = std::move(graph);
  return traced;
}

// The same buffer in another shape.
Tensor reshaped(const Tensor& weight, const Shape& shape) {
  return LazyValue::make(LazyValue::of(weight).device, weight.dtype(), shape, storage_of(weight));
}

}  // namespace

std::vector<PlanRequest> plan_requests(const manifest::ManifestT& manifest) {
  std::vector<PlanRequest> requests;
  for (const auto& function : manifest.functions) {
    for (std::size_t i = 0; i < function->graphs.size(); ++i) {
      const manifest::GraphT& saved = *function->graphs[i];
      PlanRequest request{saved.device, manifest::graph_of(*function, i), function->fuse};
      requests.push_back(request);
      bool any_dead = false;
      for (NodeId id = 0; id < request.graph.size(); ++id) {
        const manifest::NodeT& node = *saved.nodes[id];
        request.graph[id].dead = node.source == Source::Argument && function->inputs[node.value]->moved;
        any_dead |= request.graph[id].dead;
      }
      if (any_dead) requests.push_back(std::move(request));
    }
  }
  return requests;
}

TracedFunction function_of(const manifest::FunctionT& function, std::span<DeviceContext* const> devices,
                           std::span<const Tensor> weights, Location location) {
  using Kind = TracedFunction::Alias::Kind;
  TracedFunction traced{.draws = function.draws};
  for (std::size_t i = 0; i < function.graphs.size(); ++i) {
    traced.graphs.push_back(bind_slots(*function.graphs[i], manifest::graph_of(function, i), weights, location));
    traced.graphs.back().device = devices[function.graphs[i]->device];
  }
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint64_t>, std::size_t> first_result;
  for (std::size_t i = 0; i < function.outputs.size(); ++i) {
    const manifest::OutputT& output = *function.outputs[i];
    if (output.source == Source::Argument) {
      traced.aliases.push_back({.result = i, .kind = Kind::kArgument, .source = output.value});
    } else if (output.source == Source::Weight) {
      const Tensor constant = reshaped(weights[output.value], manifest::type_of(*output.type).shape);
      traced.aliases.push_back({.result = i, .kind = Kind::kConstant, .constant = constant});
    } else if (const auto [first, is_new] = first_result.try_emplace({output.graph, output.value}, i); !is_new) {
      traced.aliases.push_back({.result = i, .kind = Kind::kEarlierResult, .source = first->second});
    } else {
      traced.graphs[output.graph].results.push_back(i);
    }
  }
  return traced;
}

}  // namespace sinter
