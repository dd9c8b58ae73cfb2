#include "codegen/schedules/gpu/padded_tile.h"

#include <algorithm>

#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

// The elements of a chunk, and the chunks that cover the banks of shared memory.
constexpr int kChunk = 8;
constexpr int kItemBytes = TileLines::kItemBytes;

// Eight neighbouring threads store at once. If they span several lines, those are spread to fall in different banks.
Val spread_over_banks(const Val& line, int chunks_per_line) {
  if (chunks_per_line >= kChunk) return line;
  const int together = kChunk / chunks_per_line;
  return (line & -kChunk) + (line % together * chunks_per_line) + (line % kChunk / together);
}

}  // namespace

PaddedTile::PaddedTile(GpuBuilder& gpu, const Frame& frame, const TileOperand& operand, int start)
    : gpu_(gpu), frame_(frame), operand_(operand), start_(start), padding_(frame, operand) {
  const int chunks_per_line = operand.fast_size() / kChunk;
  lines_per_turn_ = frame.kernel().threads.threads() / chunks_per_line;
  // A thread that gets nothing in the only turn of a small tile repeats another's chunk.
  first_line_ = spread_over_banks(gpu.thread() / chunks_per_line % operand.slow_size(), chunks_per_line);
  place_ = gpu.thread() % chunks_per_line * kChunk;
}

int PaddedTile::turns() const { return std::max(1, operand_.slow_size() / lines_per_turn_); }

bool PaddedTile::is_fetched_in_words() const { return operand_.lanes > 1 && padding_.is_whole_load(frame_, operand_); }

Val PaddedTile::read(Point& point) const {
  const Expr& core = frame_.kernel().exprs[padding_.core];
  if (is_fetched_in_words()) return gpu_.load_words(point.source_of(padding_.core), operand_.lanes);
  if (core.kind != ExprKind::kLoad) {
    return broadcast(to_bits(point[padding_.core], frame_.kernel().exprs[operand_.value].dtype), operand_.lanes);
  }
  const bool is_uniform = operand_.analysis.pattern(core.operands[0]) == LanePattern::kUniform;
  return broadcast(gpu_.load(point.source_of(padding_.core), is_uniform ? 1 : operand_.lanes, {}), operand_.lanes);
}

// Each vector is two values: its bits, and whether they count.
void PaddedTile::fetch(const Val& k, Vals& fetched) const {
  for (int turn = 0; turn < turns(); ++turn) {
    for (int first = 0; first < kChunk; first += operand_.lanes) {
      TileVector(line(turn), place_ + first).visit(frame_, operand_, k, [&](Point& point, Val counts) {
        counts = padding_.passes(point, counts);
        fetched.insert(fetched.end(), {read(point), counts});
      });
    }
  }
}

std::span<const Val> PaddedTile::put(std::span<const Val> fetched) const {
  const Val first_chunk = (first_line_ * line_bytes()) + (place_ * kItemBytes) + start_;
  for (int turn = 0; turn < turns(); ++turn) {
    Vals vectors;
    for (int first = 0; first < kChunk; first += operand_.lanes) {
      vectors.push_back(select(fetched[1], fetched[0], 0));
      fetched = fetched.subspan(2);
    }
    gpu_.store_shared_bits(first_chunk + (turn * lines_per_turn_ * line_bytes()), join(vectors),
                           is_fetched_in_words() ? 4 : kItemBytes);
  }
  return fetched;
}

}  // namespace sinter::codegen
