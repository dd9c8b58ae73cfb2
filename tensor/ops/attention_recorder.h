// The primitives of attention and of its backward pass, for arguments that have been checked.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/ops/draw.h"
#include "tensor/tape.h"

namespace sinter {

inline std::int64_t rows_of(const Tensor& x) { return x.shape()[x.ndim() - 2]; }
inline std::int64_t heads_of(const Tensor& x) { return x.shape()[x.ndim() - 3]; }

inline Shape matrices(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

/// Its inputs are the query, the key, the value, a mask that may be undefined, and the `DrawSource` of any dropout.
class AttentionRecorder {
 public:
  /// `dtype` and `batch` are those of the result.
  AttentionRecorder(const Recorder& r, DType dtype, Shape batch, double scale, bool is_causal, double dropout_p)
      : r_(r), dtype_(dtype), batch_(std::move(batch)), scale_(scale), is_causal_(is_causal), dropout_p_(dropout_p) {}

  [[nodiscard]] Tensor record(Tensors inputs) const;

 private:
  class Backward;

  /// The result, and for each query the greatest logit and the total of the terms below that.
  [[nodiscard]] Tensors forward(Tensors inputs) const;
  /// What dropout multiplies the weights by.
  [[nodiscard]] Tensor factors(const Recorder& r, const Tensors& inputs, const Shape& scores) const;

  Recorder r_;
  DType dtype_;
  Shape batch_;
  double scale_;
  bool is_causal_;
  double dropout_p_;
};

}  // namespace sinter
