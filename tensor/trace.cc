#include "tensor/trace.h"

#include <utility>

#include "tensor/generator.h"

namespace sinter::detail {
namespace {

using Kind = TracedFunction::Alias::Kind;

}  // namespace

Trace::Trace(TracedFunction function, PlanOptions options, std::shared_ptr<const void> tree,
             std::vector<std::vector<Replay::Variant>> saved_plans)
    : aliases_(std::move(function.aliases)), draws_(function.draws), options_(options), tree_(std::move(tree)) {
  saved_plans.resize(function.graphs.size());
  for (std::size_t i = 0; i < function.graphs.size(); ++i) {
    replays_.emplace_back(std::move(function.graphs[i]), options, std::move(saved_plans[i]));
  }
}

void Trace::prepare(Replay::Arguments arguments) const {
  // An argument that is returned as it is has a second handle during the run, so it is never overwritten.
  std::vector<ArgumentTensor> expected(arguments.begin(), arguments.end());
  for (const TracedFunction::Alias& alias : aliases_) {
    if (alias.kind == Kind::kArgument) expected[alias.source].moved = nullptr;
  }
  for (const Replay& replay : replays_) replay.prepare(expected);
}

void Trace::run(Replay::Arguments arguments, std::span<Tensor* const> results) const {
  for (const auto& [result, kind, source, constant] : aliases_) {
    if (kind != Kind::kEarlierResult) *results[result] = kind == Kind::kArgument ? *arguments[source].tensor : constant;
  }
  const random::State first_draw = draws_ == 0 ? random::State{} : generator.take(draws_);
  for (const Replay& replay : replays_) replay.run(arguments, first_draw, results);
  for (const TracedFunction::Alias& alias : aliases_) {
    if (alias.kind == Kind::kEarlierResult) *results[alias.result] = *results[alias.source];
  }
  for (const ArgumentTensor& argument : arguments) {
    if (argument.moved != nullptr) *argument.moved = {};
  }
}

}  // namespace sinter::detail
