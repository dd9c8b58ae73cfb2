// A chain on any GPU. A block's scores pass through shared memory, where they become the next product's left operand.
#include "codegen/schedules/gpu/entry_rows.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {

void emit_gpu_chain(GpuBuilder& gpu, const Frame& frame) {
  const ScoreProgram program(frame);
  const AttentionTile tile(gpu, frame, program);
  const auto products = make_products(tile);
  EntryRows rows(tile);
  const Val end = frame.extent(Dim::kReduced);

  // The state is the sums, and then the block.
  const auto state_of = [&](Vals sums, const Val& from) {
    sums.push_back(rows.next_needed(from, end));
    return sums;
  };
  const auto sums_of = [](const Vals& state) { return Vals(state.begin(), state.end() - 1); };
  const auto take_block = [&](const Vals& state) {
    const Val& block = state.back();
    products->score(block);
    gpu.barrier();
    rows.fold_own_keys(tile.number(0), [&](const Val& at, const Val& nothing) {
      products->put_weights(rows.row(), at, rows.entries(block, at));
      return nothing;
    });
    gpu.barrier();
    return state_of(products->mix(block, sums_of(state)), block + frame.kernel().tile.depth);
  };
  const Vals last = repeat_while(
      state_of(products->start(), frame.index(0)), [&](const Vals& state) { return state.back() < end; }, take_block);
  products->finish(frame, sums_of(last));
}

}  // namespace sinter::codegen
