// What a tensor refers to: an op that is still to run, or the memory that holds its result.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/device_context.h"
#include "tensor/record.h"

namespace sinter {

/// Guards what can change in every `LazyValue`. Copying and dropping handles do not take it, and nobody holds it while
/// planning, compiling or waiting for a result.
inline constinit std::mutex lazy_graph_mutex;
/// Numbers the walks over values, such as captures, so that each can mark those it has reached. Guarded by that lock.
inline constinit std::uint64_t walks_made = 0;

/// Upper bounds on the work that a value waits for. What it reaches by two paths counts twice.
struct Backlog {
  double ops = 0;
  /// Of the complete values that those ops read.
  double bytes = 0;
};

/// Why a value that is `LazyValue::traced` cannot be computed, for an error's message.
inline constexpr const char* kTracedValueProblem =
    "the tensor depends on an argument or a random draw of a compiled function, or on an argument of a transformed "
    "one, so it has no value; return it from that function, and read the result";

/// The `LazyValue::level` of the stand-ins of `compile`. Those of a tape are one deeper than whatever is around it.
inline constexpr std::uint8_t kCompileLevel = 1;

struct Region;

/// One node of the lazy graph, owned by the tensors that refer to it. Those of other nodes' operands are among them.
class LazyValue final {
 public:
  /// The only handle to a new value, which the caller is to fill in.
  static Tensor make(DeviceContext& device, DType dtype, Shape shape);
  /// The same for one that is complete.
  static Tensor make(DeviceContext& device, DType dtype, const Shape& shape, Storage&& storage);
  /// Throws `kInvalidArgument` for a handle to nothing.
  static LazyValue& of(const Tensor& tensor) {
    if (tensor.value_ == nullptr) throw_undefined();
    return *tensor.value_;
  }

  /// A further handle to a value that has one.
  [[nodiscard]] Tensor handle() {
    retain();
    Tensor tensor;
    tensor.value_ = this;
    return tensor;
  }

  /// A thread keeps the memory of the values that it has dropped, up to a limit, for those that it records next.
  static void* operator new(std::size_t size);
  static void operator delete(void* memory);

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  /// Destroys whatever is no longer referred to, using no stack however long the chain.
  void release();
  [[nodiscard]] std::uint32_t references() const { return references_.load(std::memory_order_acquire); }

  /// No ops for a complete value, and at least one for a pending one that is not traced. These two need no lock.
  [[nodiscard]] Backlog backlog() const {
    return {backlog_ops_.load(std::memory_order_relaxed), backlog_bytes_.load(std::memory_order_relaxed)};
  }
  void set_backlog(Backlog backlog) {
    backlog_ops_.store(backlog.ops, std::memory_order_relaxed);
    backlog_bytes_.store(backlog.bytes, std::memory_order_relaxed);
  }

  [[nodiscard]] bool pending() const { return op != Op::kInput; }
  /// Whether it depends on an argument or a random draw of a function that is being traced, and can never be computed.
  [[nodiscard]] bool traced() const { return level != 0; }
  /// Of a pending view.
  [[nodiscard]] View view() const { return {shape, Strides(attributes.begin() + 1, attributes.end()), attributes[0]}; }
  /// Of a complete value: whether its making may have failed, or may yet. Once it is known not to have, the value
  /// forgets its submission, which later runs then need not look at.
  bool is_in_doubt() {
    std::shared_ptr<Submission>& submission = storage.outcome.submission;
    if (submission != nullptr && submission->known_good()) submission = nullptr;
    return submission != nullptr;
  }
  /// Turns a pending value into an input of later graphs. Its operands move to `dropped`.
  void complete(Storage result, std::vector<Tensor>& dropped);

  // A large graph does not fit in the nearest caches, so what every walk reads comes first, then what a run reads.
  // Those that are not constant or atomic are guarded by `lazy_graph_mutex`, unless they say otherwise.

 private:
  std::atomic<std::uint32_t> references_ = 1;

 public:
  /// The value's position in the last walk that reached it, and the number of that walk.
  NodeId id = 0;
  std::uint64_t walk = 0;
  absl::InlinedVector<Tensor, 3> operands;
  /// `kInput` once the value is complete.
  Op op = Op::kInput;
  bool strict = false;
  /// It was computed inside a kernel and not stored, though something still referred to it.
  bool fused_away = false;
  /// A kernel rounded it without storing it, so every later one must.
  bool rounded = false;
  /// The greatest of the stand-ins that it depends on, or 0. This is settled before the value is shared, and needs no
  /// lock.
  std::uint8_t level = 0;
  const DType dtype;
  DeviceContext& device;
  const Shape shape;

  /// Of a complete value.
  Storage storage;
  Origin origin;
  /// As in `Node`, less the slot.
  Attributes attributes;
  std::uint64_t scalar_bits = 0;
  /// Of the value that stands for a whole region on a tape. Each of its users is the result that their attribute
  /// numbers.
  std::shared_ptr<const Region> region;

 private:
  LazyValue(DeviceContext& device, DType dtype, Shape shape) : dtype(dtype), device(device), shape(std::move(shape)) {}
  // NOLINTNEXTLINE(modernize-pass-by-value): moving a shape costs as much as copying it.
  LazyValue(DeviceContext& device, DType dtype, const Shape& shape, Storage&& storage)
      : dtype(dtype), device(device), shape(shape), storage(std::move(storage)) {}
  [[noreturn]] static void throw_undefined();

  std::atomic<double> backlog_ops_ = 0;
  std::atomic<double> backlog_bytes_ = 0;
  LazyValue* next_to_destroy_ = nullptr;
};

}  // namespace sinter
