// Starting the work that tensors stand for, and waiting for it.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

#include "sinter/export.h"
#include "sinter/tensor.h"

namespace sinter {

/// The end of the work that one `eval` asked for. Copies share it, and may be used from any thread.
class SINTER_API Event {
 public:
  struct State;

  /// An event that has already happened.
  Event() = default;
  explicit Event(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  /// Whether the work has ended, well or badly. Does not block.
  [[nodiscard]] bool done() const;
  /// Blocks until then. If one of the tensors could not be computed, every call throws what reading it would.
  void wait() const;

 private:
  std::shared_ptr<const State> state_;
};

/// Plans and starts the work for these tensors on this thread's streams, without waiting for it. Tensors that are
/// evaluated together can share kernels. They may be on several devices. If this throws, they can be evaluated again.
SINTER_API Event eval(std::span<const Tensor> tensors);
/// As above, for `eval({a, b})`.
inline Event eval(std::initializer_list<Tensor> tensors) { return eval(std::span(tensors.begin(), tensors.size())); }
/// As above, for one tensor.
inline Event eval(const Tensor& tensor) { return eval(std::span(&tensor, 1)); }

/// The value of `x`, with nothing fused across it: a kernel stores the result, and whatever uses the result reads it
/// from memory. Like any op it is lazy and starts no work. Other users of `x` itself are not held back.
SINTER_API Tensor fusion_barrier(Tensor x, Location location = Location::current());

/// Waits for all the work that this thread has started. It starts none, and leaves failures to events and reads.
SINTER_API void synchronize();

}  // namespace sinter
