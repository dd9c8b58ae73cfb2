// Comparing samples of a workload's outputs with what they should be, on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <valarray>
#include <vector>

#include "sinter/tensor.h"

namespace bench {

using Tensors = std::vector<sinter::Tensor>;
using Values = std::valarray<double>;
/// Row-major positions of elements.
using Positions = std::valarray<std::int64_t>;

/// `first`, `first + step` and so on.
Positions sequence(std::int64_t first, std::int64_t count, std::int64_t step = 1);
/// The first and the last index below `count`, and a few dozen drawn from between them; all, if there are no more.
Positions sample(std::int64_t count);

/// A copy of a bf16, f32 or i32 tensor's bytes, seen as rows of its last axis.
class HostTensor {
 public:
  explicit HostTensor(const sinter::Tensor& tensor);

  [[nodiscard]] sinter::DType dtype() const { return dtype_; }
  [[nodiscard]] const sinter::Shape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t columns() const { return shape_.empty() ? 1 : shape_.back(); }
  [[nodiscard]] std::int64_t rows() const { return size_ / columns(); }

  /// The element at a position. Throws if there is none.
  double operator[](std::int64_t position) const;
  Values operator[](const Positions& positions) const;
  [[nodiscard]] Values row(std::int64_t index) const { return (*this)[sequence(index * columns(), columns())]; }

 private:
  sinter::DType dtype_;
  sinter::Shape shape_;
  std::int64_t size_;
  std::unique_ptr<std::byte[]> bytes_;
};

/// One run's inputs and outputs. An `expect` that is not met throws, naming the element and both values.
class Check {
 public:
  Check(const Tensors& inputs, const Tensors& outputs);

  [[nodiscard]] std::size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] const HostTensor& input(std::size_t index) const { return inputs_.at(index); }
  /// The inputs on their device.
  [[nodiscard]] const Tensors& tensors() const { return tensors_; }

  /// How many roundings a bf16 output may be off by. The default is as many as most workloads have, if nothing fuses.
  void allow_bf16_roundings(int count) { bf16_roundings_ = count; }
  /// As many as twice the worst error of `rough`, another way to compute `wanted` in bf16. Throws if that is so far off
  /// that unrelated values might pass.
  void allow_twice_the_error(const Values& rough, const Values& wanted);
  /// An element's error is relative to its own magnitude plus the mean magnitude of `wanted`, as sums may cancel.
  void expect(std::size_t output, const Positions& positions, const Values& wanted);
  /// The same for row `index` of the output, whose rows are as long as `wanted`.
  void expect_row(std::size_t output, std::int64_t index, const Values& wanted);

  /// The largest error seen. Throws if some output was never compared.
  [[nodiscard]] double worst_error() const;

 private:
  Tensors tensors_;
  std::vector<HostTensor> inputs_;
  std::vector<HostTensor> outputs_;
  std::vector<bool> compared_;
  int bf16_roundings_ = 4;
  double worst_error_ = 0;
};

}  // namespace bench
