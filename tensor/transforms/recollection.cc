#include "tensor/transforms/recollection.h"

#include <algorithm>
#include <utility>

#include "tensor/region.h"

namespace sinter {
namespace {

// Room for an activation or a norm. It also bounds the recursion, and how many values one may be made from.
constexpr int kLongestChain = 16;
constexpr std::size_t kMostSources = 4;
// Sources may take this much more room than the value, as the statistics of its rows do.
constexpr double kSlack = 1.125;

/// The results of steps that a value would be computed from.
struct Recipe {
  SmallVector<ValueId, kMostSources> sources;
  int chain = 0;
};

double bytes_of(const Spec& type) { return static_cast<double>(element_count(type.shape)) * item_size(type.dtype); }

// The values that are in memory in any case: what a matmul or a region reads, behind any views.
std::vector<bool> find_stored(const Tape& tape) {
  std::vector<bool> is_stored(tape.values.size());
  for (auto step = tape.steps.rbegin(); step != tape.steps.rend(); ++step) {
    if (!has_matmul(*step) && (step->op != Op::kView || !is_stored[step->result])) continue;
    for (const ValueId operand : step->operands) is_stored[operand] = true;
  }
  return is_stored;
}

bool is_cheap(const Tape::Step& step) {
  return step.op == Op::kView || (info(step.op).op_class == OpClass::kElementwise && step.op != Op::kBarrier);
}

// Among the results of the steps before `last`.
std::vector<bool> choose_repeated(const Tape& tape, std::vector<Tape::Step>::const_iterator last) {
  std::vector<bool> is_repeated(tape.values.size());
  if (last == tape.steps.begin()) return is_repeated;
  const std::vector<bool> is_stored = find_stored(tape);
  std::vector<Recipe> recipes(tape.values.size());
  for (const Tape::Step& step : std::span(tape.steps.begin(), last)) {
    for (ValueId id = step.result; id < step.end; ++id) recipes[id].sources = {id};
    if (!is_cheap(step) || is_stored[step.result]) continue;
    Recipe recipe;
    double bytes = 0;
    for (const ValueId operand : step.operands) {
      recipe.chain = std::max(recipe.chain, recipes[operand].chain + 1);
      for (const ValueId source : recipes[operand].sources) {
        if (std::ranges::count(recipe.sources, source) != 0) continue;
        recipe.sources.push_back(source);
        bytes += bytes_of(tape.values[source].type);
      }
    }
    const bool saves = step.op == Op::kView || bytes <= kSlack * bytes_of(tape.values[step.result].type);
    if (!saves || recipe.chain > kLongestChain || recipe.sources.size() > kMostSources) continue;
    recipes[step.result] = std::move(recipe);
    is_repeated[step.result] = true;
  }
  return is_repeated;
}

}  // namespace

Tensors without_cheap_values(const Tape& tape, Tensors values) {
  const std::vector<bool> is_cheap = choose_repeated(tape, tape.steps.end());
  for (ValueId id = 0; id < values.size(); ++id) {
    if (is_cheap[id]) values[id] = {};
  }
  return values;
}

Tensors with_cheap_values(const Tape& tape, Tensors values) {
  for (const Tape::Step& step : tape.steps) {
    if (step.region != nullptr || values[step.result].defined()) continue;
    values[step.result] = replay_step(tape, step, pick(values, step.operands)).front();
  }
  return values;
}

Recollection::Recollection(const Tape& tape, Tensors values, int repetitions)
    : tape_(tape),
      values_(std::move(values)),
      repetitions_(repetitions),
      is_due_(choose_repeated(tape, std::find_if(tape.steps.rbegin(), tape.steps.rend(), has_matmul).base())) {}

const Tensor& Recollection::operator[](ValueId id) {
  if (is_due_[id]) {
    is_due_[id] = false;
    const Tape::Step& step = tape_.steps[tape_.values[id].step];
    values_[id] = replay_step(tape_, step, pick(step.operands), repetitions_ + 1).front();
  }
  return values_[id];
}

Tensors Recollection::pick(std::span<const ValueId> ids) {
  Tensors picked;
  for (const ValueId id : ids) picked.push_back((*this)[id]);
  return picked;
}

void Recollection::forget(const Tape::Step& step) {
  for (ValueId id = step.result; id < step.end; ++id) values_[id] = {};
}

}  // namespace sinter
