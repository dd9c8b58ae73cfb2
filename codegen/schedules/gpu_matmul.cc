// A matmul from tiles in shared memory, for any dtype and any GPU.
//
// Each thread keeps a small block of the tile in registers, and adds to it one outer product for each step in depth.
// The next tile of each operand is on its way into registers meanwhile.
#include <algorithm>
#include <vector>

#include "codegen/schedules/gpu_tile.h"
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

  void put(std::span<const Val> vectors) const {
    for (int turn = 0; turn < std::ssize(vectors); ++turn) {
      const TileVector at = vector(turn);
      if (!operand_.runs_along_depth()) {
        gpu_.store_shared(offset(at.slow, at.fast), vectors[turn]);
        continue;
      }
      for (int i = 0; i < operand_.lanes; ++i) gpu_.store_shared(offset(at.fast + i, at.slow), lane(vectors[turn], i));
    }
  }

  [[nodiscard]] Vals read_line(const Val& step) const {
    Vals values;
    for (int run = 0; run < runs(); ++run)
      values.push_back(gpu_.load_shared(offset(step, run_start(run)), type_, run_));
    return values;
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
  const TileOperand right_operand(frame, origin, TileOperand::Side::kRight);
  const SharedTile left(gpu, frame, left_operand, 0, gpu.thread() / kThreadColumns,
                        kernel.threads.threads() / kThreadColumns);
  const SharedTile right(gpu, frame, right_operand, left.end(), gpu.thread() % kThreadColumns, kThreadColumns);
  const int shared_bytes = std::max(right.end(), least_epilogue_bytes(kernel));
  gpu.reserve_shared(shared_bytes);

  const std::ptrdiff_t sum_count = std::ptrdiff_t{left.runs()} * left.run_length() * right.runs();
  const std::ptrdiff_t left_count = TileVector::turns(frame, left_operand);
  const auto with_next_tiles = [&](Vals state, const Val& k) {
    for (const SharedTile* tile : {&left, &right}) std::ranges::copy(tile->fetch(k), std::back_inserter(state));
    return state;
  };

  const Vals zeros(sum_count, broadcast(gpu.constant(left.type(), 0), right.run_length()));
  const Vals first = with_next_tiles(zeros, frame.index(0));
  const int depth = kernel.tile.depth;
  const Vals last =
      gpu.loop(frame.index(0), frame.extent(Dim::kReduced), depth, first, [&](const Val& k, const Vals& state) {
        left.put(std::span(state).subspan(sum_count, left_count));
        right.put(std::span(state).subspan(sum_count + left_count));
        gpu.barrier();
        Vals next = with_next_tiles({}, k + depth);
        Vals sums(state.begin(), state.begin() + sum_count);
        for (int step = 0; step < depth; ++step) {
          const Val line = gpu.constant(Type::kU32, step);
          sums = add_outer_product(std::move(sums), join(left.read_line(line)), right.read_line(line));
        }
        gpu.barrier();
        next.insert(next.begin(), sums.begin(), sums.end());
        return next;
      });

  std::vector<Fragment> fragments;
  for (int i = 0; i < sum_count; ++i) {
    const int row = i / right.runs();
    fragments.push_back({left.run_start(row / left.run_length()) + (row % left.run_length()),
                         right.run_start(i % right.runs()), last[i]});
  }
  emit_epilogue(gpu, frame, origin, fragments, shared_bytes);
}

}  // namespace sinter::codegen
