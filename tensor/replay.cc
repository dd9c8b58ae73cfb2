#include "tensor/replay.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/loans.h"
#include "tensor/explaining.h"
#include "tensor/routed_run.h"
#include "tensor/service.h"

namespace sinter {
namespace {

// A program moves in the same arguments call after call. Any further plans are left to the device's cache.
constexpr std::size_t kMostVariants = 4;

const Tensor& tensor_of(const TracedGraph::Input& input, Replay::Arguments arguments) {
  return input.constant.defined() ? input.constant : *arguments[input.argument].tensor;
}

bool is_moved_in(const TracedGraph::Input& input, Replay::Arguments arguments) {
  return !input.constant.defined() && arguments[input.argument].moved != nullptr;
}

}  // namespace

Replay::Replay(TracedGraph traced, PlanOptions options, std::vector<Variant> saved)
    : traced_(std::move(traced)),
      options_(options),
      is_saved_(!saved.empty()),
      is_routed_(!is_saved_ && needs_routing(traced_.graph, *traced_.device)),
      result_of_(traced_.graph.size()),
      variants_(std::move(saved)) {
  for (std::size_t i = 0; i < traced_.results.size(); ++i) result_of_[traced_.graph.outputs[i]] = traced_.results[i];
}

const Replay::Variant* Replay::find_variant(const DeadInputs& dead) const {
  const auto found = std::ranges::find(variants_, dead, &Variant::dead);
  const bool serves = found != variants_.end() && (is_saved_ || found->plan->plan.tuned_for >= tuning_budget());
  return serves ? &*found : nullptr;
}

Replay::Variant Replay::add_variant(const DeadInputs& dead) const {
  Graph graph = traced_.graph;
  for (const std::uint32_t slot : dead) graph[traced_.inputs[slot].node].dead = true;
  Variant variant{dead, plan_for(*traced_.device, plan_key(graph, options_), graph, options_)};

  Variant evicted;  // Outlives the lock: unloading kernels can be slow.
  const std::lock_guard lock(lazy_graph_mutex);
  if (find_variant(dead) != nullptr) return variant;
  auto leaving = std::ranges::find(variants_, dead, &Variant::dead);  // It is less tuned.
  if (leaving == variants_.end() && variants_.size() == kMostVariants) leaving = variants_.begin();
  if (leaving != variants_.end()) {
    evicted = std::move(*leaving);
    variants_.erase(leaving);
  }
  variants_.push_back(variant);
  return variant;
}

void Replay::prepare(Arguments arguments) const {
  if (is_saved_) return;
  if (is_routed_) {
    prepare_routed(*traced_.device, traced_.graph, options_);
    return;
  }
  DeadInputs dead;
  for (std::uint32_t slot = 0; slot < traced_.inputs.size(); ++slot) {
    if (is_moved_in(traced_.inputs[slot], arguments)) dead.push_back(slot);
  }
  add_variant({});
  if (!dead.empty()) add_variant(dead);
}

// Returns false if an input is pending. The caller holds the lock.
bool Replay::bind_inputs(Arguments arguments, RunArguments& bound, DeadInputs& dead) const {
  bool any_moved_in = false;
  bound.buffers.reserve(traced_.inputs.size());
  for (const TracedGraph::Input& input : traced_.inputs) {
    LazyValue& value = LazyValue::of(tensor_of(input, arguments));
    if (value.pending()) return false;
    bound.buffers.emplace_back(value.storage.buffer);
    if (value.is_in_doubt()) bound.inputs.emplace_back(input.node, value.storage.outcome);
    any_moved_in |= is_moved_in(input, arguments);
  }
  if (any_moved_in) dead = dead_inputs(arguments);
  return true;
}

// The caller holds the lock.
Replay::DeadInputs Replay::dead_inputs(Arguments arguments) const {
  const auto value_in = [&](std::size_t slot) -> LazyValue& {
    return LazyValue::of(tensor_of(traced_.inputs[slot], arguments));
  };
  // One handle may be passed twice, and then its value has one reference but is in two slots.
  const std::uint64_t this_walk = ++walks_made;
  constexpr NodeId kSeveralSlots = std::numeric_limits<NodeId>::max();
  for (std::uint32_t slot = 0; slot < traced_.inputs.size(); ++slot) {
    LazyValue& value = value_in(slot);
    value.id = std::exchange(value.walk, this_walk) == this_walk ? kSeveralSlots : slot;
  }
  DeadInputs dead;
  for (std::uint32_t slot = 0; slot < traced_.inputs.size(); ++slot) {
    const LazyValue& value = value_in(slot);
    if (!is_moved_in(traced_.inputs[slot], arguments) || value.id != slot || value.references() != 1) continue;
    if (value.storage.buffer.use_count() == 1 && !value.storage.buffer->borrowed()) dead.push_back(slot);
  }
  return dead;
}

void Replay::evaluate_inputs(Arguments arguments) const {
  std::vector<Tensor> inputs;
  inputs.reserve(traced_.inputs.size());
  for (const TracedGraph::Input& input : traced_.inputs) inputs.push_back(tensor_of(input, arguments));
  evaluate(inputs);
}

std::vector<std::uint64_t> Replay::scalars_for(random::State first_draw) const {
  std::vector<std::uint64_t> scalars = traced_.scalars;
  for (const std::uint32_t slot : traced_.seeds) scalars[slot] = first_draw.seed;
  for (const std::uint32_t slot : traced_.counters) scalars[slot] += first_draw.counter;
  return scalars;
}

OwnedArguments Replay::owned_arguments(Arguments arguments, random::State first_draw) const {
  evaluate_inputs(arguments);
  OwnedArguments owned{.scalars = scalars_for(first_draw), .checks = traced_.checks};
  for (const TracedGraph::Input& input : traced_.inputs)
    owned.inputs.push_back(storage_of(tensor_of(input, arguments)));
  return owned;
}

void Replay::run_across_devices(Arguments arguments, random::State first_draw, std::span<Tensor* const> results) const {
  std::vector<Storage> outputs =
      run_routed(*traced_.device, traced_.graph, options_, owned_arguments(arguments, first_draw));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Node& node = traced_.graph[traced_.graph.outputs[i]];
    *results[traced_.results[i]] = LazyValue::make(*traced_.device, node.dtype, node.shape, std::move(outputs[i]));
  }
}

Explanation Replay::explain(Arguments arguments, ExplainOptions wanted) const {
  const PlanOptions options{.fuse = options_.fuse, .optional_kernels = options_.optional_kernels && !is_saved_};
  return explain_graph(*traced_.device, plan_key(traced_.graph, options), traced_.graph, options, wanted,
                       wanted.measure ? owned_arguments(arguments, {}) : OwnedArguments{});
}

// While the lock is released for planning, other threads may drop their handles to the arguments, so they are bound
// again. Such changes only go one way, which is why this ends.
void Replay::run(Arguments arguments, random::State first_draw, std::span<Tensor* const> results) const {
  if (is_routed_) {
    run_across_devices(arguments, first_draw, results);
    return;
  }
  Stream& stream = traced_.device->default_stream();
  stream.throttle();
  release_ended_loans();
  Variant added;  // Kept here too, since other threads may evict it at once.
  for (;;) {
    RunArguments bound{.scalars = scalars_for(first_draw), .checks = traced_.checks};
    DeadInputs dead;
    std::unique_lock lock(lazy_graph_mutex);
    if (!bind_inputs(arguments, bound, dead)) {
      lock.unlock();
      evaluate_inputs(arguments);
      continue;
    }
    if (is_saved_ && find_variant(dead) == nullptr) dead = {};
    const Variant* variant = added.plan != nullptr && added.dead == dead ? &added : find_variant(dead);
    if (variant == nullptr) {
      lock.unlock();
      added = add_variant(dead);
      continue;
    }
    std::vector<Storage> delivered = stream.run(variant->plan, std::move(bound));
    lock.unlock();

    for (const std::uint32_t slot : dead) *arguments[traced_.inputs[slot].argument].moved = {};
    for (Storage& storage : delivered) {
      const NodeId id = storage.outcome.node;
      const Node& node = traced_.graph[id];
      *results[result_of_[id]] = LazyValue::make(*traced_.device, node.dtype, node.shape, std::move(storage));
    }
    return;
  }
}

}  // namespace sinter
