#include "codegen/merge_rank.h"

#include "codegen/storage.h"

namespace sinter::codegen {

// A key's place is the number of keys that go before it: those before it in its own run, the lesser ones of later runs,
// and the lesser or equal ones of earlier runs, which keeps the sort stable.
Val merge_rank(const Frame& frame, const Expr& expr, const Vals& operands, const Val& active) {
  Builder& builder = frame.builder();
  const DType dtype = frame.kernel().exprs[expr.operands[0]].dtype;
  const Val& key = operands[0];
  const Val& coordinate = operands[2];
  const Val row = operands[1] - coordinate;
  const Val length = frame.size(expr.sizes[0]);
  const Val run_bits = frame.size(expr.sizes[1]);
  const Val merged_bits = frame.size(expr.sizes[2]);
  const Val zero = frame.index(0);
  const Val run_length = frame.index(1) << run_bits;

  // It takes the same steps in every lane, trying each bit of the count from the highest.
  const auto count_in_run = [&](const Val& start) {
    const Val end = min(start + run_length, length);
    const Val is_earlier = start < coordinate;
    const auto try_bit = [&](const Val& step, const Vals& so_far) {
      const Val more = so_far[0] + (run_length >> step);
      const Val probe = start + more - 1;
      const Val exists = probe < end;
      const Elements source{frame.buffer(expr.immediate), row + select(exists, probe, 0), item_size(dtype)};
      const Val other = from_bits(builder.load(source, key.lanes(), active), dtype);
      return Vals{select(exists & ((other < key) | (is_earlier & (other == key))), more, so_far[0])};
    };
    return builder.loop(zero, run_bits + 1, 1, {broadcast(zero, key.lanes())}, try_bit)[0];
  };

  const Val first = (coordinate >> merged_bits) << merged_bits;
  const Val own_run = (coordinate - first) >> run_bits;
  const Val runs = min(frame.index(1) << (merged_bits - run_bits), ((length - 1) >> run_bits) + 1);
  const auto add_run = [&](const Val& other, const Vals& rank) {
    const Val run = select(other < own_run, other, other + 1);
    return Vals{rank[0] + count_in_run(first + (run << run_bits))};
  };
  return builder.loop(zero, runs - 1, 1, {first + (coordinate & (run_length - 1))}, add_run)[0];
}

}  // namespace sinter::codegen
