#include "tensor/routed_run.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "passes/explanation/phrases.h"
#include "passes/routing/route.h"
#include "runtime/provider_scope.h"
#include "sinter/routing.h"
#include "tensor/explaining.h"
#include "tensor/service.h"

namespace sinter {
namespace {

constexpr const char* kWhileRouting = "inside a backend or a kernel that is being asked about an op";

Site site_of(DeviceContext& device, bool optional_kernels = true) {
  return {device.device(), &device.properties(), &device.capabilities(),
          Matcher(ProviderRegistry::global().kernels(), device.properties(), optional_kernels)};
}

/// A route, with the devices that its sites stand for.
struct Journey {
  Journey(DeviceContext& home, const Graph& graph) {
    Routing setting = routing();
    is_allowed = setting.allowed;
    setting.attached.push_back(Device::cpu());
    devices = {&home};
    for (const Device device : setting.attached) {
      DeviceContext* context = &DeviceContext::open(device);
      if (std::ranges::count(devices, context) == 0) devices.push_back(context);
    }
    const ProviderScope scope(kWhileRouting);
    for (DeviceContext* device : devices) {
      Site& site = sites.emplace_back(site_of(*device));
      if (device != &home) site.memory = memory_of(*device);
    }
    route = find_route(graph, sites);
  }

  static std::optional<MemoryUsage> memory_of(DeviceContext& device) {
    std::optional<MemoryUsage> reported;
    try {
      reported = device.backend().memory_usage();
    } catch (...) {  // NOLINT(bugprone-empty-catch): a report that fails is no report.
    }
    if (!reported) return std::nullopt;
    const std::int64_t idle = device.idle_bytes();
    return MemoryUsage{reported->free_bytes + idle, reported->used_bytes - idle};
  }

  void require_allowed() const {
    if (is_allowed || route.reasons.empty()) return;
    const ExplainedRoute& first = route.reasons.front();
    const std::string source = source_text(first.location);
    throw Error(ErrorCode::kUnsupported,
                absl::StrCat(to_string(sites[kHome].device), " lacks ", first.lacking, ", which would run on ",
                             to_string(first.device), ", and Routing::allowed is false", source.empty() ? "" : "; at ",
                             source));
  }

  std::vector<DeviceContext*> devices;
  std::vector<Site> sites;
  Route route;
  bool is_allowed = true;
};

// A value that has failed is not read. Its failure travels in its place, and so reaches only what depends on it.
Storage copy_between(DeviceContext& from, DeviceContext& to, const Storage& source, std::int64_t bytes) {
  Bytes staged(bytes);
  const auto& [submission, node] = source.outcome;
  if (submission != nullptr) submission->settle();
  const bool has_failed = submission != nullptr && submission->failure(node) != nullptr;
  if (!has_failed) from.default_stream().download(staged, source);
  Storage copy = to.default_stream().upload(staged);
  if (!has_failed) return copy;
  copy.outcome.wait();
  return {std::move(copy.buffer), source.outcome};
}

/// The values of one run, each held on each site for as long as something is still to read it there.
class Traveller {
 public:
  Traveller(const Journey& journey, PlanOptions options, const OwnedArguments& arguments)
      : journey_(journey), options_(options), arguments_(arguments) {
    const auto& [graph, parts, last_moves, reasons] = journey.route;
    for (const Part& part : parts) {
      for (const Move& move : part.moves) ++values_[{move.node, move.from}].readers;
      for (const NodeId id : part.inputs) ++values_[{id, part.site}].readers;
    }
    for (const Move& move : last_moves) ++values_[{move.node, move.from}].readers;
    for (const NodeId id : graph.outputs) ++values_[{id, kHome}].readers;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].op == Op::kInput) values_[{id, kHome}].storage = arguments.inputs[graph[id].slot()];
    }
  }

  /// `before` is called with the part's arguments.
  template <typename Before>
  void run(const Part& part, const Before& before) {
    DeviceContext& device = *journey_.devices[part.site];
    const auto plan = plan_for(device, plan_key(part.graph, options_), part.graph, options_);
    carry(part.moves);
    const OwnedArguments own = arguments_of(part);
    before(own);
    RunArguments bound = own.bind(part.graph);

    Stream& stream = device.default_stream();
    stream.throttle();
    std::unique_lock lock(lazy_graph_mutex);
    std::vector<Storage> delivered = stream.run(plan, std::move(bound));
    lock.unlock();
    for (Storage& storage : delivered) {
      // Both lists of outputs are in ascending order.
      const auto position =
          std::ranges::lower_bound(part.graph.outputs, storage.outcome.node) - part.graph.outputs.begin();
      values_[{part.outputs[position], part.site}].storage = std::move(storage);
    }
  }

  std::vector<Storage> finish() {
    carry(journey_.route.last_moves);
    std::vector<Storage> outputs;
    outputs.reserve(journey_.route.graph.outputs.size());
    for (const NodeId id : journey_.route.graph.outputs) outputs.push_back(read(id, kHome));
    return outputs;
  }

 private:
  struct Value {
    Storage storage;
    int readers = 0;
  };

  Storage read(NodeId id, std::size_t site) {
    Value& value = values_[{id, site}];
    return --value.readers == 0 ? std::move(value.storage) : value.storage;
  }

  void carry(std::span<const Move> moves) {
    for (const auto& [node, from, to] : moves) {
      values_[{node, to}].storage = copy_between(*journey_.devices[from], *journey_.devices[to], read(node, from),
                                                 journey_.route.graph[node].bytes());
    }
  }

  OwnedArguments arguments_of(const Part& part) {
    OwnedArguments own;
    for (const NodeId id : part.inputs) own.inputs.push_back(read(id, part.site));
    for (const std::uint32_t slot : part.scalars) own.scalars.push_back(arguments_.scalars[slot]);
    for (NodeId id = 0; id < part.graph.size(); ++id) {
      const Node& node = part.graph[id];
      if (checks_indices(node.op)) own.checks.emplace_back(arguments_.checks[part.checks[node.slot()]]).node = id;
    }
    return own;
  }

  const Journey& journey_;
  PlanOptions options_;
  const OwnedArguments& arguments_;
  std::map<std::pair<NodeId, std::size_t>, Value> values_;
};

void append_moves(Explanation& whole, const Journey& journey, std::span<const Move> moves) {
  for (const auto& [id, from, to] : moves) {
    const Node& node = journey.route.graph[id];
    const double seconds = move_seconds(journey.sites[from], journey.sites[to], static_cast<double>(node.bytes()));
    whole.moves.push_back(
        {journey.sites[from].device, journey.sites[to].device, node.dtype, node.shape, seconds, whole.segments.size()});
    whole.seconds += seconds;
    whole.unfused_seconds += seconds;
  }
}

void append_part(Explanation& whole, Explanation part, Device device) {
  const auto renumber = [first = whole.graph.size()](auto& ids) {
    for (NodeId& id : ids) id += first;
  };
  for (Node& node : part.graph.nodes) {
    renumber(node.operands);
    whole.graph.nodes.push_back(std::move(node));
  }
  renumber(part.graph.outputs);
  std::ranges::move(part.graph.outputs, std::back_inserter(whole.graph.outputs));
  for (ExplainedSegment& segment : part.segments) {
    for (auto* ids : {&segment.nodes, &segment.inputs, &segment.outputs, &segment.recomputed}) renumber(*ids);
    segment.device = to_string(device);
    whole.segments.push_back(std::move(segment));
  }
  std::ranges::move(part.layouts, std::back_inserter(whole.layouts));
  std::ranges::move(part.contests, std::back_inserter(whole.contests));
  whole.untuned_seconds += part.untuned_seconds;
  whole.tuned_seconds += part.tuned_seconds;
  whole.seconds += part.seconds;
  whole.unfused_seconds += part.unfused_seconds;
  whole.measured_seconds += part.measured_seconds;
  whole.copy_bytes_per_second = std::max(whole.copy_bytes_per_second, part.copy_bytes_per_second);
  whole.arena_bytes = std::max(whole.arena_bytes, part.arena_bytes);
}

}  // namespace

bool needs_routing(const Graph& graph, DeviceContext& device, bool optional_kernels) {
  const ProviderScope scope(kWhileRouting);
  return !site_of(device, optional_kernels).has_all(graph);
}

void store_held_values(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].held) graph.outputs.push_back(id);
  }
}

std::vector<Storage> run_routed(DeviceContext& home, const Graph& graph, PlanOptions options,
                                const OwnedArguments& arguments) {
  const Journey journey(home, graph);
  journey.require_allowed();
  Traveller traveller(journey, options, arguments);
  for (const Part& part : journey.route.parts) traveller.run(part, [](const OwnedArguments&) {});
  return traveller.finish();
}

void prepare_routed(DeviceContext& home, const Graph& graph, PlanOptions options) {
  const Journey journey(home, graph);
  journey.require_allowed();
  for (const Part& part : journey.route.parts) {
    plan_for(*journey.devices[part.site], plan_key(part.graph, options), part.graph, options);
  }
}

Explanation explain_routed(DeviceContext& home, const Graph& graph, PlanOptions options, ExplainOptions wanted,
                           const OwnedArguments& arguments) {
  const Journey journey(home, graph);
  std::optional<Traveller> traveller;
  if (wanted.measure) {
    journey.require_allowed();
    traveller.emplace(journey, options, arguments);
  }
  Explanation whole{.device = home.properties().name, .routes = journey.route.reasons};
  for (const Part& part : journey.route.parts) {
    DeviceContext& device = *journey.devices[part.site];
    const auto explain_part = [&](const OwnedArguments& own) {
      append_part(whole, explain_plan(device, plan_key(part.graph, options), part.graph, options, wanted, own),
                  device.device());
    };
    append_moves(whole, journey, part.moves);
    if (traveller) {
      traveller->run(part, explain_part);
    } else {
      explain_part({});
    }
  }
  append_moves(whole, journey, journey.route.last_moves);
  return whole;
}

bool runs_wholly_on(std::span<const Tensor> tensors, Device device) {
  ProviderScope::check_outside();
  const Site site = site_of(DeviceContext::open(device));
  for (Graph& graph : pending_graphs(tensors)) {
    const ProviderScope scope(kWhileRouting);
    settle_at_home(graph, site);
    if (!site.has_all(graph)) return false;
  }
  return true;
}

}  // namespace sinter
