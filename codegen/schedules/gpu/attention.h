// Between the middle of attention or a chain on a GPU, and the ways to compute the products on either side of it.
#pragma once

#include <memory>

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
        weights(scores(0)),
        shares(gpu, program.type(), layout.shares, 1) {}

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
  /// A column of the factors for `AttentionProducts::rescale`.
  SharedMatrix shares;
};

/// All threads make each call together, but for `put_weights`. The *sums* are what a loop must carry of the results so
/// far, in single lanes.
class AttentionProducts {
 public:
  AttentionProducts() = default;
  AttentionProducts(const AttentionProducts&) = delete;
  AttentionProducts& operator=(const AttentionProducts&) = delete;
  virtual ~AttentionProducts() = default;

  /// Sums of zero.
  virtual Vals start() = 0;
  /// Writes the scores of the keys from `block` on in the place of the weights. Past the last key any will do.
  virtual void score(const Val& block) = 0;
  /// Leaves finished weights where `mix` reads them, after a barrier.
  virtual void put_weights(const Val& row, const Val& key, const Val& weights) = 0;
  /// Adds the weighted values of those keys, and ends with a barrier.
  virtual Vals mix(const Val& block, const Vals& sums) = 0;
  /// Multiplies each row by its share.
  virtual Vals rescale(const Vals& sums) = 0;

  // No thread is using shared memory when these are called.

  /// It holds in some thread if any of the tile's sums is infinite.
  virtual Val has_infinite(const Vals& sums) = 0;
  /// Does the stores of `results`.
  virtual void finish(const Frame& results, const Vals& sums) = 0;
};

/// Products of which a thread has a vector of `width()` lanes for each of its `rows()`.
class ThreadProducts : public AttentionProducts {
 public:
  explicit ThreadProducts(const AttentionTile& tile) : tile_(tile) {}

  Vals start() final;
  void put_weights(const Val& row, const Val& key, const Val& weights) final { tile_.weights.put(row, key, weights); }
  Vals mix(const Val& block, const Vals& sums) final;
  Vals rescale(const Vals& sums) final;
  Val has_infinite(const Vals& sums) final { return any_lane(abs(join(sums)) == -kHidden); }
  void finish(const Frame& results, const Vals& sums) final { store(results, by_rows(sums)); }

 protected:
  /// In the tile, as u32.
  [[nodiscard]] virtual const Vals& rows() const = 0;
  [[nodiscard]] virtual int width() const = 0;
  /// `mix` and `finish`, on those vectors.
  virtual Vals add_values(const Val& block, const Vals& sums) = 0;
  virtual void store(const Frame& results, const Vals& sums) = 0;

  const AttentionTile& tile_;

 private:
  [[nodiscard]] Vals by_rows(const Vals& sums) const;
};

/// Reserves shared memory, and makes one of the three below. `tile` outlives the result.
std::unique_ptr<AttentionProducts> make_products(const AttentionTile& tile);
std::unique_ptr<AttentionProducts> make_tiled_products(const AttentionTile& tile);
std::unique_ptr<AttentionProducts> make_streamed_products(const AttentionTile& tile);
std::unique_ptr<AttentionProducts> make_matrix_products(const AttentionTile& tile, MatrixUnit& unit);

}  // namespace sinter::codegen
