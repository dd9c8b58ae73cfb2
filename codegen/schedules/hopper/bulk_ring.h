// What Hopper's pipelined schedules share: rings of stages that the copy engine fills, and the split into roles.
#pragma once

#include <functional>
#include <initializer_list>
#include <utility>

#include "codegen/schedules/matmul_tile.h"
#include "codegen/targets/hopper.h"
#include "ir/pipeline.h"

namespace sinter::codegen {

/// An index as the u32 in which steps and the copy engine's coordinates are counted.
inline Val word(const Val& index) { return convert(index, Type::kU32); }

/// Stages in shared memory. Each has a barrier that says that it is full, and one that says that it has been read. A
/// *step*, a u32, counts the fillings from the kernel's start.
class BulkRing {
 public:
  struct Layout {
    int start = 0;
    int stages = 0;
    int stage_bytes = 0;
    /// The warps of each workgroup that read a filling.
    int readers = 0;
    /// The workgroups that fill each other's stages.
    int cluster = 1;
  };

  /// A stage that is being filled.
  struct Filling {
    Val offset;
    Val barrier;
  };

  /// The barriers take `kStageBarrierBytes` for each stage, from the offset `barriers` on.
  BulkRing(const Hopper& hopper, const Layout& layout, int barriers)
      : hopper_(hopper), layout_(layout), barriers_(barriers) {}

  /// By one thread, before all else.
  void make_barriers() const;
  /// Waits until the stage is free. The copies that follow must bring all its bytes.
  [[nodiscard]] Filling claim(const Val& step) const;
  /// Waits until the stage is full, and returns its offset.
  [[nodiscard]] Val await(const Val& step) const;
  /// Says that this warp has read the stage, if `condition` holds or is undefined.
  void release(const Val& step, const Val& condition = {}) const;

 private:
  [[nodiscard]] Val stage(const Val& step) const { return step % layout_.stages; }
  [[nodiscard]] Val parity(const Val& step) const { return (step / layout_.stages) & 1; }
  [[nodiscard]] Val offset(const Val& step) const { return (stage(step) * layout_.stage_bytes) + layout_.start; }
  [[nodiscard]] Val full(const Val& step) const { return (stage(step) * kStageBarrierBytes) + barriers_; }
  [[nodiscard]] Val empty(const Val& step) const { return full(step) + (kStageBarrierBytes / 2); }

  const Hopper& hopper_;
  Layout layout_;
  int barriers_;
};

/// The part of the tile at `offset` that starts `outer` into it, a multiple of 64, and at `step` in depth.
SwizzledMatrix matrix_at(const BoxedTile& tile, const Val& offset, int outer, int step);
/// How many bytes into the tile each 64 of its outer dimension are.
int block_bytes(const BoxedTile& tile);

/// One matrix of the batch, of an operand that has a map of `TensorMap::Kind::kMatrices`.
class BulkMatrix {
 public:
  BulkMatrix(const Hopper& hopper, const Frame& frame, const Val& batch, ExprId operand, int map, BoxedTile tile);

  /// Starts to copy the tile that stands at these coordinates. With a cluster of more than one, each workgroup copies
  /// its share of the lines for all of them.
  void copy(const Val& outer, const Val& depth, const BulkRing::Filling& to, int cluster = 1) const;

 private:
  const Hopper& hopper_;
  int map_;
  BoxedTile tile_;
  Val start_;
};

/// Makes the barriers, and then waits for the kernel before this one.
void start_pipeline(const Hopper& hopper, const KernelDescription& kernel,
                    std::initializer_list<const BulkRing*> rings);

/// Has one thread `produce`, and the consumers `consume`, each with its warp's number.
void split_roles(const Hopper& hopper, const KernelDescription& kernel, const std::function<void()>& produce,
                 const std::function<void(const Val& warp)>& consume);

/// Two warpgroups take turns at the tensor cores. `group` is 0 or 1, as a u32.
inline void await_turn(const Hopper& hopper, const Val& group) { hopper.wait_at(group + 1, 2 * kWarpgroupThreads); }
inline void pass_turn(const Hopper& hopper, const Val& group) { hopper.arrive_at(2 - group, 2 * kWarpgroupThreads); }

}  // namespace sinter::codegen
