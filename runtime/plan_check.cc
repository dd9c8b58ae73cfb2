#include "runtime/plan_check.h"

#include <algorithm>

#include "sinter/backend.h"
#include "sinter/error.h"

namespace sinter {
namespace {

void require(bool condition, const char* rule) {
  if (!condition) throw Error(ErrorCode::kInternal, std::string("a plan does not fit its graph: ") + rule);
}

class PlanChecker {
 public:
  PlanChecker(const Plan& plan, const Graph& graph) : plan_(&plan), graph_(&graph) {
    for (const Node& node : graph.nodes) {
      if (node.op == Op::kScalar) scalars_ = std::max(scalars_, node.slot() + 1);
      if (checks_indices(node.op)) checks_ = std::max(checks_, node.slot() + 1);
      if (node.op != Op::kInput) continue;
      inputs_.resize(std::max<std::size_t>(inputs_.size(), node.slot() + 1));
      inputs_[node.slot()].bytes = node.bytes();
      inputs_[node.slot()].dead &= node.dead;
    }
  }

  void check() {
    require(plan_->arena_bytes >= 0, "the arena's size is negative");
    for (const auto& [bytes, reused] : plan_->results) {
      require(bytes > 0, "a result has no bytes");
      if (!reused) continue;
      require(*reused < inputs_.size() && inputs_[*reused].dead && inputs_[*reused].bytes == bytes,
              "a result reuses an input that is not dead, or not of its size");
    }
    for (const Step& step : plan_->steps) check_step(step);
    check_deliveries();
    for (const NodeId node : plan_->rounded) require(node < graph_->size(), "a rounded node is not there");
    check_kept_results();
  }

 private:
  struct Input {
    std::int64_t bytes = 0;
    bool dead = true;
  };

  // The bytes from the place to the end of its buffer.
  [[nodiscard]] std::int64_t room(Place place) const {
    const auto index = static_cast<std::size_t>(place.index);
    if (place.kind == Place::Kind::kInput && index < inputs_.size()) return inputs_[index].bytes;
    if (place.kind == Place::Kind::kResult && index < plan_->results.size()) return plan_->results[index].bytes;
    const bool in_arena = place.kind == Place::Kind::kArena && place.index >= 0 && place.index % kBufferAlignment == 0;
    return in_arena ? plan_->arena_bytes - place.index : 0;
  }

  void check_step(const Step& step) const {
    for (const Place place : step.inputs) require(room(place) > 0, "a step reads a place that is not there");
    for (const Place place : step.outputs) {
      require(room(place) > 0, "a step writes a place that is not there");
      require(place.kind != Place::Kind::kInput || inputs_[static_cast<std::size_t>(place.index)].dead,
              "a step writes an input that is not dead");
    }
    for (const std::uint32_t slot : step.scalars) require(slot < scalars_, "a step's scalar is not there");
    for (const std::uint32_t slot : step.checks) require(slot < checks_, "a step's index check is not there");
    const std::int64_t scratch = step.operation->scratch_bytes();
    require(scratch == 0 || room({Place::Kind::kArena, step.scratch_offset}) >= scratch,
            "a step's scratch is outside the arena");
  }

  void check_deliveries() const {
    std::vector<bool> delivered(graph_->size());
    for (const auto& [node, place] : plan_->deliveries) {
      require(node < graph_->size() && !delivered[node], "a delivery's node is not there, or is delivered twice");
      require(place.kind != Place::Kind::kArena && room(place) == (*graph_)[node].bytes(),
              "a value is not delivered in an input or a result of its size");
      delivered[node] = true;
    }
    for (const NodeId output : graph_->outputs) require(delivered[output], "an output is not delivered");
  }

  void check_kept_results() const {
    std::vector<int> claims(plan_->results.size());  // The steps that write each result, and its deliveries.
    const auto claim = [&](Place place) {
      if (place.kind == Place::Kind::kResult) ++claims[static_cast<std::size_t>(place.index)];
    };
    for (const Step& step : plan_->steps) std::ranges::for_each(step.outputs, claim);
    for (const Delivery& delivery : plan_->deliveries) claim(delivery.place);

    std::vector<bool> kept(plan_->results.size());
    const auto lasts = [&](Place place) {
      return place.kind == Place::Kind::kInput ||
             (place.kind == Place::Kind::kResult && kept[static_cast<std::size_t>(place.index)]);
    };
    for (const Step& step : plan_->steps) {
      if (step.keep_as.empty()) continue;
      require(!step.inputs.empty() && std::ranges::all_of(step.inputs, lasts), "a kept step reads a passing value");
      require(step.outputs.size() == 1 && step.outputs[0].kind == Place::Kind::kResult,
              "a kept step does not write one result");
      const auto result = static_cast<std::size_t>(step.outputs[0].index);
      require(claims[result] == 1 && !plan_->results[result].reused_input, "a kept result has another use");
      kept[result] = true;
    }
  }

  const Plan* plan_;
  const Graph* graph_;
  /// By slot.
  std::vector<Input> inputs_;
  std::uint32_t scalars_ = 0;
  std::uint32_t checks_ = 0;
};

}  // namespace

void check_plan(const Plan& plan, const Graph& graph) { PlanChecker(plan, graph).check(); }

}  // namespace sinter
