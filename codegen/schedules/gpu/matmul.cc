// A matmul from tiles in shared memory, for any dtype and any GPU.
//
// Each thread keeps a small block of the tile in registers, and adds to it one outer product for each step in depth.
// The next tile of each operand is on its way into registers meanwhile.
#include <algorithm>
#include <deque>
#include <span>
#include <vector>

#include "codegen/schedules/gpu/tile.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

constexpr int kThreadColumns = 16;
// The most neighbouring rows or columns of a thread: one 16-byte read of shared memory.
constexpr int kLongestRun = 4;
// Added to each line of a tile, to spread the transposing stores over the banks while keeping reads aligned.
constexpr int kLinePadding = 4;

/// An operand in shared memory, one line for each step in depth, and this thread's share of each line.
class SharedTile {
 public:
  SharedTile(GpuBuilder& gpu, const Frame& frame, const TileOperand& operand, int start, const Val& position,
             int threads)
      : gpu_(gpu),
        frame_(frame),
        operand_(operand),
        type_(compute_type(frame.kernel().exprs[operand.value].dtype)),
        start_(start),
        position_(position),
        threads_(threads),
        run_(std::min(kLongestRun, operand.size / threads)) {}

  [[nodiscard]] int end() const { return start_ + (operand_.depth * line_bytes()); }
  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] int runs() const { return operand_.size / (threads_ * run_); }
  [[nodiscard]] int run_length() const { return run_; }
  [[nodiscard]] Val run_start(int run) const { return (position_ + (run * threads_)) * run_; }

  [[nodiscard]] Vals fetch(const Val& k) const {
    Vals vectors;
    for (int turn = 0; turn < TileVector::turns(frame_, operand_); ++turn) {
      vector(turn).visit(frame_, operand_, k, [&](Point& point, const Val& inside) {
        vectors.push_back(broadcast(select(inside, point[operand_.value], 0), operand_.lanes));
      });
    }
    return vectors;
  }

  /// Takes what `fetch` gave from the front of `vectors`, and returns the rest.
  [[nodiscard]] std::span<const Val> put(std::span<const Val> vectors) const {
    const int turns = TileVector::turns(frame_, operand_);
    for (int turn = 0; turn < turns; ++turn) {
      const TileVector at = vector(turn);
      if (!operand_.runs_along_depth()) {
        gpu_.store_shared(offset(at.slow, at.fast), vectors[turn]);
        continue;
      }
      for (int i = 0; i < operand_.lanes; ++i) gpu_.store_shared(offset(at.fast + i, at.slow), lane(vectors[turn], i));
    }
    return vectors.subspan(turns);
  }

  [[nodiscard]] Val read(const Val& step, int run) const {
    return gpu_.load_shared(offset(step, run_start(run)), type_, run_);
  }

 private:
  [[nodiscard]] int line_bytes() const { return (operand_.size + kLinePadding) * shared_size(type_); }
  [[nodiscard]] Val offset(const Val& step, const Val& outer) const {
    return (outer * shared_size(type_)) + ((step * line_bytes()) + start_);
  }
  [[nodiscard]] TileVector vector(int turn) const { return {gpu_, frame_, operand_, position_.constant(turn)}; }

  GpuBuilder& gpu_;
  const Frame& frame_;
  const TileOperand& operand_;
  Type type_;
  int start_;
  Val position_;
  int threads_;
  int run_;
};

// This thread's runs in one line of each tile.
Vals read_line(std::span<const SharedTile> tiles, const Val& step) {
  Vals values;
  for (const SharedTile& tile : tiles) {
    for (int run = 0; run < tile.runs(); ++run) values.push_back(tile.read(step, run));
  }
  return values;
}

// The accumulators are a vector for each of the thread's rows and each of its runs of columns.
Vals add_outer_product(Vals sums, const Val& left, const Vals& right) {
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] = mad(lane(left, static_cast<int>(i / right.size())), right[i % right.size()], sums[i]);
  }
  return sums;
}

}  // namespace

void emit_gpu_matmul(GpuBuilder& gpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const TileOrigin origin(frame);
  const TileOperand left_operand(frame, origin, TileOperand::Side::kLeft);
  const std::deque<TileOperand> rights = right_operands(frame, origin);
  // The left one, and then those of the products, whose runs of columns a thread takes as those of one wide tile.
  std::vector<SharedTile> tiles{
      {gpu, frame, left_operand, 0, gpu.thread() / kThreadColumns, kernel.threads.threads() / kThreadColumns}};
  for (const TileOperand& operand : rights) {
    tiles.emplace_back(gpu, frame, operand, tiles.back().end(), gpu.thread() % kThreadColumns, kThreadColumns);
  }
  const SharedTile& left = tiles.front();
  const SharedTile& right = tiles.back();
  const int shared_bytes = std::max(right.end(), least_epilogue_bytes(kernel));
  gpu.reserve_shared(shared_bytes);

  const int runs = static_cast<int>(rights.size()) * right.runs();
  const std::ptrdiff_t sum_count = std::ptrdiff_t{left.runs()} * left.run_length() * runs;
  const auto with_next_tiles = [&](Vals state, const Val& k) {
    for (const SharedTile& tile : tiles) std::ranges::copy(tile.fetch(k), std::back_inserter(state));
    return state;
  };

  const Vals zeros(sum_count, broadcast(gpu.constant(left.type(), 0), right.run_length()));
  const Vals first = with_next_tiles(zeros, frame.index(0));
  const int depth = kernel.tile.depth;
  const Vals last =
      gpu.loop(frame.index(0), frame.extent(Dim::kReduced), depth, first, [&](const Val& k, const Vals& state) {
        std::span<const Val> fetched = std::span(state).subspan(sum_count);
        for (const SharedTile& tile : tiles) fetched = tile.put(fetched);
        gpu.barrier();
        Vals next = with_next_tiles({}, k + depth);
        Vals sums(state.begin(), state.begin() + sum_count);
        for (int step = 0; step < depth; ++step) {
          const Val line = gpu.constant(Type::kU32, step);
          sums = add_outer_product(std::move(sums), join(read_line({&left, 1}, line)),
                                   read_line(std::span(tiles).subspan(1), line));
        }
        gpu.barrier();
        next.insert(next.begin(), sums.begin(), sums.end());
        return next;
      });

  std::vector<Fragment> fragments;
  for (int i = 0; i < sum_count; ++i) {
    const int row = i / runs;
    fragments.push_back({left.run_start(row / left.run_length()) + (row % left.run_length()),
                         right.run_start(i % right.runs()), last[i], i % runs / right.runs()});
  }
  emit_epilogue(gpu, frame, origin, fragments, shared_bytes);
}

}  // namespace sinter::codegen
