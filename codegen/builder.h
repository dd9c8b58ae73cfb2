// The kernel being built: its control flow, the lanes of its values, and its memory.
//
// Only `mlir.h` and the files that include it see MLIR, so emitters and schedules compile in a second or two.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "codegen/val.h"
#include "ir/binary.h"
#include "sinter/device.h"
#include "sinter/dtype.h"

namespace sinter::codegen {

struct Ir;

/// Elements of a buffer. An index of one lane is the first of consecutive elements, which on a GPU must be aligned
/// to their total size; otherwise each lane has an index of its own.
struct Elements {
  /// The buffer's address, a u64.
  Val base;
  Val index;
  int item_bytes = 4;
};

enum class Approximation : std::uint8_t { kExp2, kReciprocal, kRsqrt };

class Builder {
 public:
  explicit Builder(Target target);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder();

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] Ir& ir() const { return *ir_; }

  Val constant(Type type, Number auto value) { return Val(*this, type, 0, {}).constant(value); }
  /// A zero that no later compiler can see to be one, for getting round their faulty simplifications.
  Val hidden_zero(Type type) { return convert(argument(0, Type::kU32) & 1, type); }  // The first buffer is aligned.
  /// 0, 1, 2 and so on.
  Val lane_numbers(Type type, int lanes);

  /// `condition` has one lane.
  void when(const Val& condition, const std::function<void()>& body);
  /// The values that one of two branches gives, which have the types and the lanes of `like`.
  Vals either(const Val& condition, const Vals& like, const std::function<Vals()>& if_true,
              const std::function<Vals()>& if_false);
  /// Counts from `begin` to below `end`, which fit a signed index. The body keeps the lanes of each state value.
  Vals loop(const Val& begin, const Val& end, std::int64_t step, const Vals& state,
            const std::function<Vals(const Val& counter, const Vals& state)>& body);
  void loop(const Val& begin, const Val& end, std::int64_t step, const std::function<void(const Val& counter)>& body);

  /// The u32 or u64 at this byte offset of the argument block.
  virtual Val argument(std::uint32_t offset, Type type) = 0;
  /// This workgroup's number, a u32.
  virtual Val workgroup() = 0;

  /// The elements' bits as u32, or as u64 if they have 8 bytes. An undefined mask means all lanes. The CPU leaves
  /// alone the memory of lanes that are masked off; a GPU's mask has one lane, and it loads regardless.
  virtual Val load(const Elements& elements, int lanes, const Val& mask) = 0;
  /// Consecutive elements that are all inside their buffer, wherever the first is.
  virtual Val load_unaligned(const Elements& elements, int lanes) { return load(elements, lanes, {}); }
  virtual void store(const Elements& elements, const Val& bits, const Val& mask) = 0;

  /// Conversions between f32 and the u32 bits of an f16 or a bf16, where the target has instructions for them.
  /// Otherwise the result is undefined, and `storage.h` uses integer arithmetic.
  virtual Val narrow_natively(const Val& /*value*/, DType /*dtype*/) { return {}; }
  virtual Val widen_natively(const Val& /*bits*/, DType /*dtype*/) { return {}; }
  /// The same for `dot_bytes` of `bit_field.h`.
  virtual Val dot_bytes_natively(const Val& /*small*/, const Val& /*signed_bytes*/) { return {}; }
  /// Only on a GPU, for f32. Vulkan promises less than the bounds in `val.h`.
  virtual Val approximate(Approximation function, const Val& a);
  [[nodiscard]] virtual bool has_fma() const = 0;

  /// Ends the kernel and compiles it.
  virtual KernelBinary finish() = 0;

 private:
  Target target_;
  std::unique_ptr<Ir> ir_;
};

/// `a` with this many lanes. It has one, or that many already.
Val broadcast(const Val& a, int lanes);
/// `count` lanes of `a`, starting at `first`.
Val slice(const Val& a, int first, int count);
inline Val lane(const Val& a, int index) { return slice(a, index, 1); }
/// The lanes of `pieces` one after another. Only for a GPU.
Val join(const Vals& pieces);
/// The lanes of `a` that have these numbers. Only for the CPU.
Val shuffle(const Val& a, const std::vector<std::int32_t>& picks);
/// Swaps the lanes and the positions of a square block of vectors. Only for the CPU.
Vals transpose(Vals rows);
/// Combines the two halves of `a` until one lane is left.
Val fold_lanes(Val a, const std::function<Val(const Val&, const Val&)>& combine);
/// Whether a boolean holds in any lane.
Val any_lane(const Val& a);

/// `mask & condition`, an undefined mask being true.
inline Val restrict(const Val& mask, const Val& condition) { return mask.defined() ? mask & condition : condition; }

}  // namespace sinter::codegen
