#include "runtime/plan_file.h"

#include "plan_generated.h"
#include "runtime/flat_buffer.h"
#include "sinter/error.h"

namespace sinter {
namespace {

saved::Place to_saved(const Place& place) { return {place.index, static_cast<std::uint8_t>(place.kind)}; }

Place from_saved(const saved::Place* place) { return {static_cast<Place::Kind>(place->kind()), place->index()}; }

template <typename Range, typename Function>
auto map_to_vector(const Range& range, Function function) {
  std::vector<decltype(function(*range.begin()))> result;
  result.reserve(range.size());
  for (const auto& element : range) result.push_back(function(element));
  return result;
}

flatbuffers::Offset<saved::Step> save_step(flatbuffers::FlatBufferBuilder& builder, const Step& step) {
  const auto state = map_to_vector(step.operation->save(), std::to_integer<std::uint8_t>);
  const auto keep_as = map_to_vector(step.keep_as, std::to_integer<std::uint8_t>);
  const auto inputs = map_to_vector(step.inputs, to_saved);
  const auto outputs = map_to_vector(step.outputs, to_saved);
  return saved::CreateStepDirect(builder, step.provider.c_str(), step.revision, &state, &inputs, &outputs,
                                 &step.scalars, &step.checks, step.scratch_offset, &keep_as,
                                 step.operation->scratch_bytes());
}

Step restore_step(const saved::Step& step, const Resolver& resolver) {
  const std::string provider = step.provider()->str();
  std::shared_ptr<const Operation> operation =
      resolver(provider, step.revision(), std::as_bytes(std::span(step.state()->data(), step.state()->size())));
  if (operation == nullptr) {
    throw Error(ErrorCode::kBadFile,
                "a saved plan needs revision " + std::to_string(step.revision()) + " of provider '" + provider + "'");
  }
  if (operation->scratch_bytes() != step.scratch_bytes()) {
    throw Error(ErrorCode::kVersionMismatch,
                "a step of provider '" + provider + "' needs another amount of scratch than when its plan was saved");
  }
  return {.provider = provider,
          .revision = step.revision(),
          .operation = std::move(operation),
          .inputs = map_to_vector(*step.inputs(), from_saved),
          .outputs = map_to_vector(*step.outputs(), from_saved),
          .scalars = {step.scalars()->begin(), step.scalars()->end()},
          .checks = {step.checks()->begin(), step.checks()->end()},
          .scratch_offset = step.scratch_offset(),
          .keep_as = map_to_vector(*step.keep_as(), [](std::uint8_t byte) { return std::byte{byte}; })};
}

const saved::Plan& verified(const Bytes& bytes) {
  FlatBufferCheck check(bytes, "a saved plan");
  flatbuffers::Verifier verifier = check.verifier();
  check.require(saved::VerifyPlanBuffer(verifier));
  const saved::Plan& plan = *saved::GetPlan(bytes.data());
  check.count(plan.steps(), plan.results(), plan.deliveries(), plan.rounded());
  for (const saved::Step* step : *plan.steps()) {
    check.count(step->provider(), step->state(), step->inputs(), step->outputs(), step->scalars(), step->checks(),
                step->keep_as());
    check.require(step->scratch_bytes() >= 0);
  }
  return plan;
}

}  // namespace

Bytes save_plan(const Plan& plan) {
  flatbuffers::FlatBufferBuilder builder;
  const auto steps = map_to_vector(plan.steps, [&](const Step& step) { return save_step(builder, step); });
  const auto results = map_to_vector(plan.results, [](const ResultBuffer& result) {
    return saved::ResultBuffer(result.bytes, result.reused_input ? std::int64_t{*result.reused_input} : -1);
  });
  const auto deliveries = map_to_vector(plan.deliveries, [](const Delivery& delivery) {
    return saved::Delivery(to_saved(delivery.place), delivery.node);
  });
  saved::FinishPlanBuffer(
      builder, saved::CreatePlanDirect(builder, &steps, &results, &deliveries, plan.arena_bytes, &plan.rounded));
  const ByteView bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

Plan restore_plan(const Bytes& bytes, const Resolver& resolver) {
  const saved::Plan& plan = verified(bytes);

  const auto restore_result = [](const saved::ResultBuffer* result) {
    ResultBuffer restored{.bytes = result->bytes()};
    if (result->reused_input() >= 0) restored.reused_input = static_cast<std::uint32_t>(result->reused_input());
    return restored;
  };
  const auto restore_delivery = [](const saved::Delivery* delivery) {
    return Delivery{delivery->node(), from_saved(&delivery->place())};
  };
  return {.steps = map_to_vector(*plan.steps(), [&](const saved::Step* step) { return restore_step(*step, resolver); }),
          .results = map_to_vector(*plan.results(), restore_result),
          .deliveries = map_to_vector(*plan.deliveries(), restore_delivery),
          .arena_bytes = plan.arena_bytes(),
          .rounded = {plan.rounded()->begin(), plan.rounded()->end()}};
}

}  // namespace sinter
