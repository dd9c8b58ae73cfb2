// Between the middle of attention or a chain on a GPU, and the two ways to compute the products on either side of it.
#pragma once

#include <memory>
#include <span>

#include "codegen/schedules/score_program.h"
#include "codegen/targets/gpu_builder.h"
#include "ir/attention_layout.h"

namespace sinter::codegen {

/// A row-major matrix in shared memory. Positions in it are u32.
class SharedMatrix {
 public:
  /// `start` is in bytes, and `stride` in elements.
  SharedMatrix(GpuBuilder& gpu, Type type, int start, int stride)
      : gpu_(&gpu), type_(type), start_(start), stride_(stride) {}

  [[nodiscard]] Val get(const Val& row, const Val& column, int lanes) const {
    return gpu_->load_shared(offset(row, column), type_, lanes);
  }
  void put(const Val& row, const Val& column, const Val& value) const {
    gpu_->store_shared(offset(row, column), value);
  }

 private:
  [[nodiscard]] Val offset(const Val& row, const Val& column) const {
    return (((row * stride_) + column) * shared_size(type_)) + start_;
  }

  GpuBuilder* gpu_;
  Type type_;
  int start_;
  int stride_;
};

/// What one workgroup works on, and with.
struct AttentionTile {
  AttentionTile(GpuBuilder& gpu, const Frame& frame, const ScoreProgram& program)
      : gpu(gpu),
        frame(frame),
        kernel(frame.kernel()),
        program(program),
        layout(kernel),
        origin(frame),
        weights(scores(0)) {}

  /// A block of those of this number.
  [[nodiscard]] SharedMatrix scores(int number) const {
    return {gpu, program.type(), number * layout.block_bytes, layout.weight_stride};
  }
  [[nodiscard]] Val number(int value) const { return gpu.constant(Type::kU32, value); }
  [[nodiscard]] Vals zeros(std::size_t count, int lanes) const {
    Vals all(count, broadcast(gpu.constant(program.type(), 0), lanes));
    return all;
  }

  GpuBuilder& gpu;
  const Frame& frame;
  const KernelDescription& kernel;
  const ScoreProgram& program;
  AttentionLayout layout;
  TileOrigin origin;
  SharedMatrix weights;
};

/// All threads make each call together. A thread's sums are a vector of `width()` lanes for each of its `rows()`.
class AttentionProducts {
 public:
  AttentionProducts() = default;
  AttentionProducts(const AttentionProducts&) = delete;
  AttentionProducts& operator=(const AttentionProducts&) = delete;
  virtual ~AttentionProducts() = default;

  /// In the tile, as u32.
  [[nodiscard]] virtual const Vals& rows() const = 0;
  [[nodiscard]] virtual int width() const = 0;
  /// The sums whose `single_lanes` these start with.
  [[nodiscard]] Vals sums_in(std::span<const Val> lanes) const {
    Vals sums;
    for (auto first = lanes.begin(); sums.size() < rows().size(); first += width())
      sums.push_back(join({first, first + width()}));
    return sums;
  }

  /// Writes the scores of the keys from `block` on in the place of the weights. Past the last key any will do.
  virtual void score(const Val& block) = 0;
  /// Adds the weighted values of those keys, and ends with a barrier.
  virtual Vals mix(const Val& block, const Vals& sums) = 0;
  /// Does the stores of `results`. No thread is using shared memory any more.
  virtual void finish(const Frame& results, const Vals& sums) = 0;
};

/// A thread's sums as the state of a loop.
inline Vals single_lanes(const Vals& sums) {
  const Val all = join(sums);
  Vals lanes;
  for (int i = 0; i < all.lanes(); ++i) lanes.push_back(lane(all, i));
  return lanes;
}

/// `tile` outlives the result.
std::unique_ptr<AttentionProducts> make_tiled_products(const AttentionTile& tile);
std::unique_ptr<AttentionProducts> make_streamed_products(const AttentionTile& tile);

}  // namespace sinter::codegen
