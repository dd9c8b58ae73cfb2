#include "passes/memory_planning.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "fusers/kernels/rewriting/padded_rows.h"
#include "passes/arena.h"

namespace sinter {
namespace {

/// Memory that holds one value after another, each written over the one before.
struct Buffer {
  std::int64_t bytes = 0;
  /// The input that it starts as.
  std::optional<std::uint32_t> slot;
  /// The step that wrote its present value, and the last step that reads that value.
  std::optional<std::size_t> written_at;
  std::size_t last_use = 0;
  /// Its present value must outlive the run.
  bool is_retained = false;
  std::optional<Place> place;
};

/// What the values may take of the arena. A quarter of an allocation is left for scratch and for the pool's rounding.
std::int64_t room_for_values(const DeviceProperties& device) {
  const std::int64_t most = device.max_allocation_bytes;
  return most > 0 ? most / 4 * 3 : std::numeric_limits<std::int64_t>::max();
}

class MemoryPlanner {
 public:
  MemoryPlanner(const Graph& graph, std::span<const Winner> winners, std::vector<Step> steps,
                const Retention& retention, const std::set<NodeId>& padded, const DeviceProperties& device)
      : graph_(graph),
        winners_(winners),
        retention_(retention),
        padded_(padded),
        room_(room_for_values(device)),
        plan_{.steps = std::move(steps)},
        last_use_(graph.size()),
        is_delivered_(graph.size()),
        buffer_of_(graph.size()) {
    for (std::size_t step = 0; step < winners.size(); ++step) {
      for (const NodeId id : segment(step).outputs) last_use_[id] = step;
      for (const NodeId id : segment(step).inputs) last_use_[id] = step;
    }
    for (const auto& value : retention.delivered) is_delivered_[value.current] = true;
  }

  Plan run() {
    add_input_buffers();
    for (std::size_t step = 0; step < winners_.size(); ++step) add_output_buffers(step);
    for (std::size_t step = 0; step < winners_.size(); ++step) place_step(step);
    for (const auto& value : retention_.delivered) plan_.deliveries.push_back({value.original, place(value.current)});
    plan_.arena_bytes = arena_.bytes();
    plan_.rounded = retention_.rounded;
    return std::move(plan_);
  }

 private:
  [[nodiscard]] const Segment& segment(std::size_t step) const { return winners_[step].segment; }
  [[nodiscard]] bool is_kept(std::size_t step) const { return !plan_.steps[step].keep_as.empty(); }

  [[nodiscard]] std::int64_t bytes_of(NodeId id) const {
    return padded_.contains(id) ? padded_bytes(graph_[id]) : graph_[id].bytes();
  }

  /// Input nodes that have the same slot are one buffer.
  void add_input_buffers() {
    absl::flat_hash_map<std::uint32_t, std::size_t> by_slot;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (node.op != Op::kInput) continue;
      const auto [entry, is_new] = by_slot.try_emplace(node.slot(), buffers_.size());
      if (is_new) {
        buffers_.push_back({.bytes = node.bytes(),
                            .slot = node.slot(),
                            .is_retained = retention_.preserved_inputs.contains(node.slot())});
      }
      buffer_of_[id] = entry->second;
      Buffer& buffer = buffers_[entry->second];
      buffer.last_use = std::max(buffer.last_use, last_use_[id]);
    }
  }

  /// Whether the step may write this output over `buffer`, through however many of its inputs it reads that.
  [[nodiscard]] bool can_overwrite(std::size_t step, std::size_t buffer, int output) const {
    const Buffer& candidate = buffers_[buffer];
    const Segment& reader = segment(step);
    if (is_kept(step) || candidate.is_retained || candidate.last_use != step || candidate.written_at == step ||
        candidate.bytes != bytes_of(reader.outputs[output])) {
      return false;
    }
    return call_provider(plan_.steps[step].provider, "say what it can overwrite", [&] {
      for (int input = 0; input < std::ssize(reader.inputs); ++input) {
        if (buffer_of_[reader.inputs[input]] != buffer) continue;
        if (!plan_.steps[step].operation->can_overwrite(input, output)) return false;
      }
      return true;
    });
  }

  void add_output_buffers(std::size_t step) {
    const std::vector<NodeId>& inputs = segment(step).inputs;
    for (int output = 0; output < std::ssize(segment(step).outputs); ++output) {
      const NodeId id = segment(step).outputs[output];
      const auto is_free = [&](NodeId input) { return can_overwrite(step, buffer_of_[input], output); };
      // A result's memory is held for the whole run. An input's is anyway, and any other could be in the arena.
      const auto is_free_input = [&](NodeId input) { return buffers_[buffer_of_[input]].slot && is_free(input); };
      auto donor = is_delivered_[id] ? std::ranges::find_if(inputs, is_free_input) : inputs.end();
      if (donor == inputs.end()) donor = std::ranges::find_if(inputs, is_free);
      buffer_of_[id] = donor != inputs.end() ? buffer_of_[*donor] : buffers_.size();
      if (donor == inputs.end()) buffers_.push_back({.bytes = bytes_of(id)});
      Buffer& buffer = buffers_[buffer_of_[id]];
      buffer.written_at = step;
      buffer.last_use = last_use_[id];
      buffer.is_retained = is_delivered_[id] || is_kept(step);
    }
  }

  /// A buffer gets its place when it is first written. By then its last value is known, so the values that lead up to
  /// a result live in the result's buffer.
  Place place(NodeId id) {
    if (graph_[id].op == Op::kInput) return {Place::Kind::kInput, graph_[id].slot()};
    Buffer& buffer = buffers_[buffer_of_[id]];
    if (buffer.place) return *buffer.place;
    buffer.place = buffer.is_retained || buffer.slot ? add_result(buffer) : passing_place(buffer);
    return *buffer.place;
  }

  Place passing_place(const Buffer& buffer) {
    if (auto& idle = idle_results_[buffer.bytes]; !idle.empty()) {
      const Place reused = idle.back();
      idle.pop_back();
      return reused;
    }
    if (arena_.bytes_with(buffer.bytes) > std::max(room_, arena_.bytes())) return add_result(buffer);
    return {Place::Kind::kArena, arena_.allocate(buffer.bytes)};
  }

  Place add_result(const Buffer& buffer) {
    plan_.results.push_back({buffer.bytes, buffer.slot});
    return {Place::Kind::kResult, std::ssize(plan_.results) - 1};
  }

  void release_if_done(NodeId id, std::size_t step) {
    Buffer& buffer = buffers_[buffer_of_[id]];
    if (buffer.last_use != step || !buffer.place || buffer.is_retained || buffer.slot) return;
    if (buffer.place->kind == Place::Kind::kArena) {
      arena_.release(buffer.place->index, buffer.bytes);
    } else {
      idle_results_[buffer.bytes].push_back(*buffer.place);
    }
    buffer.place.reset();
  }

  void place_step(std::size_t index) {
    Step& step = plan_.steps[index];
    for (const NodeId id : segment(index).inputs) step.inputs.push_back(place(id));
    for (const NodeId id : segment(index).outputs) step.outputs.push_back(place(id));
    const std::int64_t scratch =
        call_provider(step.provider, "size its scratch memory", [&] { return step.operation->scratch_bytes(); });
    if (scratch > 0) {
      step.scratch_offset = arena_.allocate(scratch);
      arena_.release(step.scratch_offset, scratch);
    }
    for (const NodeId id : segment(index).inputs) release_if_done(id, index);
    for (const NodeId id : segment(index).outputs) release_if_done(id, index);
  }

  const Graph& graph_;
  std::span<const Winner> winners_;
  const Retention& retention_;
  const std::set<NodeId>& padded_;
  std::int64_t room_;
  Plan plan_;
  ArenaLayout arena_;
  /// The results that stand in for the arena and hold no value now, by size.
  absl::flat_hash_map<std::int64_t, std::vector<Place>> idle_results_;
  std::vector<Buffer> buffers_;
  // By node.
  std::vector<std::size_t> last_use_;
  std::vector<bool> is_delivered_;
  std::vector<std::size_t> buffer_of_;
};

}  // namespace

Plan plan_memory(const Graph& graph, std::span<const Winner> winners, std::vector<Step> steps,
                 const Retention& retention, const std::set<NodeId>& padded, const DeviceProperties& device) {
  return MemoryPlanner(graph, winners, std::move(steps), retention, padded, device).run();
}

}  // namespace sinter
