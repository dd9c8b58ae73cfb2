#include "passes/row_padding.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "fusers/kernels/rewriting/padded_rows.h"
#include "fusers/kernels/sequence.h"

namespace sinter {
namespace {

class RowPadder {
 public:
  RowPadder(const Graph& graph, std::span<const Winner> winners, const Retention& retention,
            const std::map<NodeId, int>& variants, const DeviceProperties& device, std::span<Step> steps)
      : graph_(graph), winners_(winners), retention_(retention), variants_(variants), device_(device), steps_(steps) {
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      for (const auto* values : {&segment(step).inputs, &segment(step).outputs}) {
        for (const NodeId id : *values) {
          if (has_unaligned_rows(graph_[id])) steps_using_[id].push_back(step);
        }
      }
    }
  }

  std::set<NodeId> run() && {
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      for (const NodeId id : segment(step).inputs) {
        if (!has_unaligned_rows(graph_[id]) || !may_copy(step, id) || !tried_.insert(id).second || !is_private(id))
          continue;
        // What the value is written over must be padded too, or each would need memory of its own.
        const std::optional<NodeId> donor = donor_of(id);
        if (!donor || !try_padding({*donor, id})) try_padding({id});
      }
    }
    return std::move(padded_);
  }

 private:
  [[nodiscard]] const Segment& segment(std::size_t step) const { return winners_[step].segment; }

  [[nodiscard]] bool may_copy(std::size_t step, NodeId id) const {
    const Operation& operation = *steps_[step].operation;
    return is_generated(operation) && operation.scratch_bytes() >= padded_bytes(graph_[id]);
  }

  [[nodiscard]] bool is_private(NodeId id) const {
    return graph_[id].op != Op::kInput && std::ranges::count(retention_.delivered, id, &Retention::Value::current) == 0;
  }

  [[nodiscard]] std::optional<NodeId> donor_of(NodeId id) const {
    for (const std::size_t step : steps_using_.at(id)) {
      const Segment& own = segment(step);
      const auto output = static_cast<int>(std::ranges::find(own.outputs, id) - own.outputs.begin());
      if (output == std::ssize(own.outputs) || !is_generated(*steps_[step].operation)) continue;
      for (int input = 0; input < std::ssize(own.inputs); ++input) {
        const Node& node = graph_[own.inputs[input]];
        const bool is_alike = has_unaligned_rows(node) && node.shape.back() == graph_[id].shape.back();
        if (is_alike && is_private(own.inputs[input]) && steps_[step].operation->can_overwrite(input, output)) {
          return own.inputs[input];
        }
      }
    }
    return std::nullopt;
  }

  // Null unless generating the step for the values that are padded so far gives the operation that it has.
  [[nodiscard]] std::unique_ptr<Operation> regenerate(std::size_t step, const std::set<NodeId>& padded) const try {
    const Operation& present = *steps_[step].operation;
    if (!is_generated(present) || !steps_[step].keep_as.empty()) return nullptr;
    const auto ruling = variants_.find(segment(step).outputs.front());
    const int variant = ruling != variants_.end() ? ruling->second : 0;
    const auto same = generate_with_padded_rows(graph_, segment(step), device_, variant, padded_);
    if (same == nullptr || same->save() != present.save()) return nullptr;
    return generate_with_padded_rows(graph_, segment(step), device_, variant, padded);
  } catch (const Error& error) {
    // Another provider's segment need not be one that kernels can be generated for.
    if (error.code() != ErrorCode::kUnsupported && error.code() != ErrorCode::kInvalidArgument) throw;
    return nullptr;
  }

  // It pays if it saves launches.
  bool try_padding(const std::set<NodeId>& values) {
    std::set<NodeId> padded = padded_;
    padded.insert(values.begin(), values.end());
    std::set<std::size_t> affected;
    for (const NodeId id : values) affected.insert(steps_using_.at(id).begin(), steps_using_.at(id).end());
    std::vector<std::pair<std::size_t, std::unique_ptr<Operation>>> changes;
    std::ptrdiff_t saved = 0;
    for (const std::size_t step : affected) {
      std::unique_ptr<Operation> operation = regenerate(step, padded);
      if (operation == nullptr) return false;
      saved += std::ssize(steps_[step].operation->kernels()) - std::ssize(operation->kernels());
      changes.emplace_back(step, std::move(operation));
    }
    if (saved <= 0) return false;
    for (auto& [step, operation] : changes) steps_[step].operation = std::move(operation);
    padded_ = std::move(padded);
    return true;
  }

  const Graph& graph_;
  std::span<const Winner> winners_;
  const Retention& retention_;
  const std::map<NodeId, int>& variants_;
  const DeviceProperties& device_;
  std::span<Step> steps_;
  // For each value with unaligned rows, the steps that read or write it.
  std::map<NodeId, std::vector<std::size_t>> steps_using_;
  std::set<NodeId> tried_;
  std::set<NodeId> padded_;
};

}  // namespace

std::set<NodeId> pad_stored_rows(const Graph& graph, std::span<const Winner> winners, const Retention& retention,
                                 const std::map<NodeId, int>& variants, const DeviceProperties& device,
                                 std::span<Step> steps) {
  return RowPadder(graph, winners, retention, variants, device, steps).run();
}

}  // namespace sinter
