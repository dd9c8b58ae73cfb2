// An f16 or bf16 matmul on Hopper, fed by the copy engine.
//
// A workgroup stays on its multiprocessor and takes tile after tile. One thread keeps a ring of stages filled, and runs
// ahead into the next tile while the consumers are at an epilogue. The consumers share each tile by rows, or are two
// teams that take alternate tiles. The workgroups of a cluster have tiles one below the other, and fetch their common
// right operand once.
#include <optional>
#include <vector>

#include "codegen/schedules/hopper/bulk_ring.h"
#include "codegen/schedules/hopper/warp_epilogue.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

/// The left operand of a convolution, from the window at which a tile starts. A *tap* is the first channel of a stage,
/// and its place in a window along the width and the height.
class Windows {
 public:
  Windows(const Hopper& hopper, const Frame& frame, const Val& row) : hopper_(hopper), frame_(frame) {
    Val rest = convert(row, Type::kU32);
    for (const WindowAxis& axis : frame.kernel().pipeline.windows) {
      corner_.push_back((rest % size(axis.count) * size(axis.stride)) - size(axis.padding));
      rest = rest / size(axis.count);
    }
    corner_.push_back(rest);
  }

  /// Starts to copy one tap, and returns the next.
  [[nodiscard]] Val copy(const Val& tap, const BulkRing::Filling& to) const {
    const Pipeline& pipeline = frame_.kernel().pipeline;
    const Val channel = lane(tap, 0);
    const Val x = lane(tap, 1);
    const Val y = lane(tap, 2);
    hopper_.copy({.coordinates = {channel, corner_[0], corner_[1], corner_[2]},
                  .tap = {x * size(pipeline.windows[0].dilation), y * size(pipeline.windows[1].dilation)},
                  .destination = to.offset,
                  .barrier = to.barrier});
    const Val next_channel = channel + TensorMap::kLineElements;
    const Val ends_tap = next_channel >= size(pipeline.channels);
    const Val next_x = select(ends_tap, x + 1, x);
    const Val ends_line = next_x == size(pipeline.windows[0].taps);
    return join({select(ends_tap, 0, next_channel), select(ends_line, 0, next_x), select(ends_line, y + 1, y)});
  }

 private:
  [[nodiscard]] Val size(Size size) const { return convert(frame_.size(size), Type::kU32); }

  const Hopper& hopper_;
  const Frame& frame_;
  Vals corner_;
};

class PipelinedMatmul {
 public:
  PipelinedMatmul(CudaBuilder& gpu, const Frame& frame)
      : gpu_(gpu),
        hopper_(gpu),
        frame_(frame),
        kernel_(frame.kernel()),
        products_(kernel_.products()),
        cluster_(kernel_.threads.cluster),
        teams_(kernel_.pipeline.teams),
        team_groups_(kernel_.pipeline.consumers / teams_),
        blocks_(kernel_.tile.rows / kBlockRows / team_groups_),
        left_(left_box(kernel_.tile)),
        right_(right_box(kernel_.tile)),
        stage_bytes_(left_.bytes() + (static_cast<int>(products_.size()) * right_.bytes())),
        buffer_bytes_(epilogue_warp_bytes(kernel_, kernel_.tile.columns)),
        buffers_(kernel_.tile.stages * stage_bytes_),
        barriers_(buffers_ + (kernel_.pipeline.consumers * kWarpgroupWarps * buffer_bytes_)),
        ring_(hopper_, {0, kernel_.tile.stages, stage_bytes_, team_groups_ * kWarpgroupWarps, cluster_}, barriers_),
        first_tile_(gpu.workgroup() / cluster_),
        tile_step_(convert(frame.size(kernel_.groups), Type::kU32) / cluster_),
        tiles_(ceil_divide(TileOrigin::count(frame) - first_tile_, tile_step_)),
        steps_(convert(ceil_divide(frame.extent(Dim::kReduced), kernel_.tile.depth), Type::kU32)) {}

  void emit() {
    gpu_.reserve_shared(barriers_ + (kernel_.tile.stages * kStageBarrierBytes));
    start_pipeline(hopper_, kernel_, {&ring_});
    split_roles(hopper_, kernel_, [&] { produce(); }, [&](const Val& warp) { consume(warp); });
  }

 private:
  // Of this workgroup's tile number `turn`.
  [[nodiscard]] TileOrigin origin_of(const Val& turn) const {
    TileOrigin origin(frame_, first_tile_ + (turn * tile_step_));
    origin.row = origin.row + frame_.index(gpu_.workgroup() % cluster_ * kernel_.tile.rows);
    return origin;
  }

  void produce() {
    const Val zero = tiles_.constant(0);
    gpu_.loop(zero, tiles_, 1, [&](const Val& turn) {
      const TileOrigin origin = origin_of(turn);
      const auto matrix = [&](ExprId product, int side, int map) {
        return BulkMatrix(hopper_, frame_, origin.batch, kernel_.exprs[product].operands[side], map,
                          side == 0 ? left_ : right_);
      };
      std::optional<Windows> windows;
      std::optional<BulkMatrix> left;
      if (kernel_.pipeline.windows.empty()) {
        left.emplace(matrix(products_[0], 0, 0));
      } else {
        windows.emplace(hopper_, frame_, origin.row);
      }
      std::vector<BulkMatrix> rights;
      rights.reserve(products_.size());
      for (int i = 0; i < std::ssize(products_); ++i) rights.push_back(matrix(products_[i], 1, 1 + i));

      gpu_.loop(zero, steps_, 1, {broadcast(zero, 3)}, [&](const Val& step, Vals tap) {
        const BulkRing::Filling stage = ring_.claim((turn * steps_) + step);
        const Val k = step * kernel_.tile.depth;
        if (left) left->copy(origin.row, k, stage);
        if (windows) tap[0] = windows->copy(tap[0], stage);
        for (int i = 0; i < std::ssize(rights); ++i) {
          rights[i].copy(origin.column, k, {stage.offset + (left_.bytes() + (i * right_.bytes())), stage.barrier},
                         cluster_);
        }
        return tap;
      });
    });
  }

  // Adds the products of one stage, from this block of its rows on. The right tiles, side by side, are one operand.
  [[nodiscard]] Vals multiply(const Val& stage, const Val& first_block, Vals sums) const {
    const DType dtype = kernel_.exprs[products_[0]].dtype;
    const Val rows = stage + (first_block * block_bytes(left_));
    hopper_.begin_products();
    for (int step = 0; step < kernel_.tile.depth; step += kStep) {
      SwizzledMatrix right = matrix_at(right_, stage, 0, step);
      right.further += left_.bytes();
      for (int block = 0; block < blocks_; ++block) {
        const SwizzledMatrix left = matrix_at(left_, rows, block * kBlockRows, step);
        sums[block] = hopper_.multiply(dtype, 2 * sums[block].lanes(), left, right, sums[block]);
      }
    }
    hopper_.commit_products();
    return sums;
  }

  // Taking turns also keeps a team from mistaking an earlier phase of a barrier for the one that it waits for.
  void consume(const Val& warp) {
    const Val group = warp / kWarpgroupWarps;
    const Val first_block = group % team_groups_ * blocks_;
    const int columns = static_cast<int>(products_.size()) * kernel_.tile.columns;
    gpu_.loop(group / team_groups_, tiles_, teams_, [&](const Val& turn) {
      TileOrigin origin = origin_of(turn);
      origin.row = origin.row + frame_.index((first_block * kBlockRows) + (warp % kWarpgroupWarps * kWarpRows));
      const WarpEpilogue epilogue(hopper_, frame_, origin, blocks_, (warp * buffer_bytes_) + buffers_);
      Vals sums;
      for (int block = 0; block < blocks_; ++block) {
        sums.push_back(hopper_.pin(broadcast(gpu_.constant(Type::kF32, 0), columns / 2)));
      }
      if (teams_ > 1) gpu_.when(turn > 0, [&] { await_turn(hopper_, group); });
      const Val first = turn * steps_;
      sums = gpu_.loop(first, first + steps_, 1, sums, [&](const Val& step, const Vals& before) {
        Vals after = multiply(ring_.await(step), first_block, before);
        hopper_.wait_for_products(1);
        ring_.release(step - 1, step != first);
        return after;
      });
      if (teams_ > 1) gpu_.when(turn + 1 < tiles_, [&] { pass_turn(hopper_, group); });
      hopper_.wait_for_products(0);
      ring_.release(first + steps_ - 1);
      for (Val& block : sums) block = hopper_.pin(block);
      epilogue.finish(sums);
    });
  }

  CudaBuilder& gpu_;
  Hopper hopper_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  std::vector<ExprId> products_;
  int cluster_;
  int teams_;
  int team_groups_;
  int blocks_;  // Of each consumer.
  BoxedTile left_;
  BoxedTile right_;
  int stage_bytes_;
  int buffer_bytes_;  // Of each warp.
  int buffers_;
  int barriers_;
  BulkRing ring_;
  Val first_tile_;
  Val tile_step_;
  Val tiles_;  // Of this workgroup.
  Val steps_;  // Of each tile.
};

}  // namespace

void emit_pipelined_matmul(CudaBuilder& gpu, const Frame& frame) { PipelinedMatmul(gpu, frame).emit(); }

}  // namespace sinter::codegen
