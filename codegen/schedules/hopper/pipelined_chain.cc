// A chain in f16 or bf16 on Hopper.
//
// A *key term* is a value in the entries that is the same all down a column, and reads memory, as a query's maximum
// does where the rows are the keys. A warp computes them once for each key, while it waits for the scores, and keeps
// them in shared memory. In registers they would take as much room as the scores.
#include <vector>

#include "codegen/schedules/hopper/block_pipeline.h"
#include "codegen/schedules/hopper/warp_epilogue.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

constexpr int kTermBytes = 4;

std::vector<ExprId> find_key_terms(const KernelDescription& kernel) {
  if (kernel.has(ExprKind::kLookup)) return {};
  const std::vector<Expr>& exprs = kernel.exprs;
  const LaneAnalysis analysis(exprs, {});
  const std::vector<bool> reads = depends_on_kind(exprs, ExprKind::kLoad);
  const std::vector<bool> follows_scores = depends_on_kind(exprs, ExprKind::kScore);
  const std::size_t most = epilogue_warp_bytes(kernel, kernel.tile.columns) / (kernel.tile.depth * kTermBytes);
  std::vector<ExprId> terms;
  std::vector<bool> is_needed(exprs.size());
  is_needed[kernel.entry()] = true;
  for (auto id = static_cast<ExprId>(exprs.size()); id-- > 0 && terms.size() < most;) {
    if (!is_needed[id] || !reads[id] || exprs[id].kind == ExprKind::kScore) continue;
    if (is_floating(exprs[id].dtype) && exprs[id].dtype != f64 && !follows_scores[id] &&
        analysis.depends_on(id, Dim::kReduced) && !analysis.depends_on(id, Dim::kRow)) {
      terms.push_back(id);
      continue;
    }
    for (const ExprId operand : exprs[id].operands) is_needed[operand] = true;
  }
  return terms;
}

class PipelinedChain {
 public:
  PipelinedChain(CudaBuilder& gpu, const Frame& frame)
      : gpu_(gpu),
        frame_(frame),
        kernel_(frame.kernel()),
        lanes_(kernel_.tile.left.lanes),
        key_terms_(find_key_terms(kernel_)),
        pipeline_(gpu, frame) {}

  void emit() {
    pipeline_.emit({}, [&](const BlockPipeline::Turn& turn, const Vals& /*before*/) {
      Vals none;
      const Val sums = pipeline_.sum_blocks(turn, none, [&](const Val& first_key, const auto& scores, const Vals&) {
        return BlockPipeline::Weighed{.weights = entries(turn, first_key, scores)};
      });
      const Val taint = BlockPipeline::taint(sums);
      pipeline_.hopper().warp_barrier();
      WarpEpilogue(pipeline_.hopper(), frame_, turn.origin, 1, turn.buffer).finish({sums});
      return Vals{taint};
    });
  }

 private:
  [[nodiscard]] Val place(const BlockPipeline::Turn& turn, int term, const Val& in_block) const {
    return turn.buffer + ((in_block + (term * kernel_.tile.depth)) * kTermBytes);
  }

  void keep_key_terms(const BlockPipeline::Turn& turn, const Val& first_key) const {
    pipeline_.hopper().warp_barrier();
    for (int first = 0; first < kernel_.tile.depth; first += kWarpSize * lanes_) {
      const Val in_block = (gpu_.thread() % kWarpSize * lanes_) + first;
      Point point = turn.entries.matrix().at_or_idle(Dim::kReduced, first_key + frame_.index(in_block),
                                                     frame_.extent(Dim::kReduced));
      Vals terms;
      for (const ExprId id : key_terms_) terms.push_back(broadcast(point[id], lanes_));
      for (int term = 0; term < std::ssize(terms); ++term) gpu_.store_shared(place(turn, term, in_block), terms[term]);
    }
    pipeline_.hopper().warp_barrier();
  }

  [[nodiscard]] Val entries(const BlockPipeline::Turn& turn, const Val& first_key,
                            const std::function<Vals()>& scores) const {
    if (!key_terms_.empty()) keep_key_terms(turn, first_key);
    return turn.entries.compute(scores(), first_key, [&](Point& point, const Val& in_block) {
      for (int term = 0; term < std::ssize(key_terms_); ++term) {
        point.define(key_terms_[term], gpu_.load_shared(place(turn, term, in_block), Type::kF32, lanes_));
      }
    });
  }

  CudaBuilder& gpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  int lanes_;
  std::vector<ExprId> key_terms_;
  BlockPipeline pipeline_;
};

}  // namespace

void emit_pipelined_chain(CudaBuilder& gpu, const Frame& frame) { PipelinedChain(gpu, frame).emit(); }

}  // namespace sinter::codegen
