// Which member of a batch a function under `vmap` is recording for.
#pragma once

#include <utility>

#include "sinter/tensor.h"

namespace sinter {

/// While it lives, this thread's random draws without a key differ from member to member.
class BatchMember {
 public:
  /// `index` is an i64 with no axes. Where batches nest, it counts through them all in row-major order.
  explicit BatchMember(Tensor index) : index_(std::move(index)), outer_(std::exchange(innermost, &index_)) {}
  ~BatchMember() { innermost = outer_; }
  BatchMember(const BatchMember&) = delete;
  BatchMember& operator=(const BatchMember&) = delete;

  /// Null outside `vmap`.
  static const Tensor* index() { return innermost; }

 private:
  static inline constinit thread_local const Tensor* innermost = nullptr;

  Tensor index_;
  const Tensor* outer_;
};

}  // namespace sinter
