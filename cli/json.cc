// Reports as JSON. docs/command.md lists the keys.
#include "nlohmann/json.hpp"

#include <algorithm>
#include <map>

#include "cli/report.h"

namespace sinter::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kOneLine = -1;

// A model's names need not be UTF-8.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

template <typename Range, typename Convert>
Json array_of(const Range& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

template <typename Range>
Json array_of(const Range& numbers) {
  return array_of(numbers, [](auto number) { return number; });
}

Json port_json(const Port& port) {
  const auto axis_json = [](const onnx::Dimension& axis) { return axis.extent ? Json(*axis.extent) : Json(axis.name); };
  return {{"name", port.name},
          {"dtype", name(port.dtype)},
          {"shape", port.shape ? array_of(*port.shape, axis_json) : Json()}};
}

Json node_json(const Node& node) {
  return {{"op", info(node.op).name},
          {"dtype", name(node.dtype)},
          {"shape", array_of(node.shape)},
          {"operands", array_of(node.operands)},
          {"tag", node.tag}};
}

Json bid_json(const LosingBid& bid) { return {{"provider", bid.provider}, {"score", bid.score}, {"nodes", bid.nodes}}; }

Json refusal_json(const RefusedBid& refusal) { return {{"provider", refusal.provider}, {"reason", refusal.reason}}; }

Json call_json(const ExplainedCall& call) {
  return {{"op", call.op},       {"calls", call.calls},         {"kernel", call.kernel},
          {"score", call.score}, {"overruled", call.overruled}, {"objections", call.objections}};
}

Json move_json(const ExplainedMove& move) {
  return {{"from", to_string(move.from)},  {"to", to_string(move.to)}, {"dtype", name(move.dtype)},
          {"shape", array_of(move.shape)}, {"seconds", move.seconds},  {"position", move.position}};
}

/// The distinct kernels. The layers of a model share theirs, and PTX is long.
class KernelTable {
 public:
  std::size_t position_of(const ExplainedKernel& kernel) {
    const auto [entry, is_new] = positions_.try_emplace({kernel.name, kernel.code}, positions_.size());
    if (is_new) json_.push_back({{"name", kernel.name}, {"code", kernel.code}});
    return entry->second;
  }

  [[nodiscard]] const Json& json() const { return json_; }

 private:
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> positions_;
  Json json_ = Json::array();
};

Json segment_json(const ExplainedSegment& segment, KernelTable& kernels) {
  return {{"provider", segment.provider},
          {"summary", segment.summary},
          {"device", segment.device.empty() ? to_string(default_device()) : segment.device},
          {"seconds", segment.seconds},
          {"score", segment.score},
          {"measured_seconds", segment.measured_seconds},
          {"floor_seconds", segment.floor_seconds},
          {"nodes", segment.nodes},
          {"inputs", segment.inputs},
          {"outputs", segment.outputs},
          {"recomputed", segment.recomputed},
          {"losing_bids", array_of(segment.losing_bids, bid_json)},
          {"refusals", array_of(segment.refusals, refusal_json)},
          {"kernels", array_of(segment.kernels, [&](const auto& kernel) { return kernels.position_of(kernel); })}};
}

}  // namespace

std::string json_of(const Report& report) {
  const Explanation& plan = report.plan;
  KernelTable kernels;
  const Json segments = array_of(plan.segments, [&](const auto& segment) { return segment_json(segment, kernels); });
  return dump({{"model", report.model},
               {"device", plan.device},
               {"inputs", array_of(report.signature.inputs, port_json)},
               {"outputs", array_of(report.signature.outputs, port_json)},
               {"seconds", plan.seconds},
               {"unfused_seconds", plan.unfused_seconds},
               {"measured_seconds", plan.measured_seconds},
               {"arena_bytes", plan.arena_bytes},
               {"segments", segments},
               {"calls", array_of(plan.calls, call_json)},
               {"moves", array_of(plan.moves, move_json)},
               {"nodes", array_of(plan.graph.nodes, node_json)},
               {"kernels", kernels.json()}},
              /*indent=*/1);
}

std::string json_of(const Timing& timing) {
  constexpr double kMicroseconds = 1e6;
  return dump(
      {{"us", timing.median_seconds * kMicroseconds}, {"first_s", timing.first_seconds}, {"kernels", timing.kernels}},
      kOneLine);
}

}  // namespace sinter::cli
