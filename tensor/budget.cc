// Recording keeps only a cheap upper bound for each value. When that passes the budget, the graph is measured exactly.
// Shared operands make the bound grow much faster than the graph, so measurements are spaced out by their own cost.
#include "tensor/budget.h"

#include <algorithm>

#include "runtime/hot_settings.h"
#include "tensor/capture.h"
#include "tensor/service.h"

namespace sinter {
namespace {

// The share of a budget that may be recorded between two measurements, and so about how far it can be overshot.
constexpr double kSlack = 0.25;

// What this thread may still record before it measures again.
constinit thread_local Backlog grace;

Backlog budget() {
  return {static_cast<double>(pending_limits.ops.load(std::memory_order_relaxed)),
          static_cast<double>(pending_limits.bytes.load(std::memory_order_relaxed))};
}

bool exceeds(Backlog backlog, Backlog limit) { return backlog.ops > limit.ops || backlog.bytes > limit.bytes; }

double bytes_of(const LazyValue& value) {
  return static_cast<double>(element_count(value.shape)) * item_size(value.dtype);
}

}  // namespace

bool charge_to_budget(LazyValue& value) {
  Backlog total{.ops = 1};
  double input_bytes = 0;
  for (const Tensor& tensor : value.operands) {
    const LazyValue& operand = LazyValue::of(tensor);
    const Backlog own = operand.backlog();
    if (own.ops == 0) input_bytes += bytes_of(operand);
    total.ops += own.ops;
    total.bytes += own.bytes;
  }
  total.bytes += input_bytes;
  value.set_backlog(total);
  grace = {grace.ops - 1, grace.bytes - input_bytes};
  return (grace.ops < 0 || grace.bytes < 0) && exceeds(total, budget());
}

void enforce_budget(const Tensor& tensor) {
  const Backlog limit = budget();
  LazyValue* const value = &LazyValue::of(tensor);
  std::unique_lock lock(lazy_graph_mutex);
  const Backlog backlog = Capture(std::span(&value, 1)).backlog();
  value->set_backlog(backlog);
  lock.unlock();

  grace = {std::min(backlog.ops, kSlack * limit.ops), kSlack * limit.bytes};
  if (!exceeds(backlog, limit)) return;
  // A huge value may be a broadcast that is never meant to be stored. A smaller one usually follows.
  if (bytes_of(*value) > std::max(limit.bytes, backlog.bytes) && backlog.ops <= 2 * limit.ops) return;
  try {
    evaluate(std::span(&tensor, 1));
    grace = {};
  } catch (const Error&) {
    grace = {backlog.ops, std::max(backlog.bytes, limit.bytes)};  // Try again when the graph has doubled.
  }
}

}  // namespace sinter
