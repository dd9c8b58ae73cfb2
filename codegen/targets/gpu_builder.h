// What the GPU schedules need of CUDA and Vulkan: workgroups of threads, shared memory, and shuffles.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "codegen/builder.h"
#include "codegen/targets/matrix_unit.h"

namespace sinter::codegen {

/// The name and the form of a kernel's entry point.
struct Signature {
  std::string name;
  std::uint32_t argument_bytes = 0;
  int workgroup_size = 1;
  /// Further parameters, on CUDA.
  std::uint32_t tensor_maps = 0;
};

class GpuBuilder : public Builder {
 public:
  using Builder::Builder;

  Val argument(std::uint32_t offset, Type type) final;
  Val workgroup() final { return member_group_.defined() ? member_group_ : launched_workgroup(); }
  /// In a packed launch: from here on, arguments start at the u32 byte `offset`, and this is workgroup `group`.
  void enter_member(const Val& offset, const Val& group);

  /// This thread's number in the workgroup, a u32. The threads of a subgroup have consecutive numbers.
  virtual Val thread() = 0;
  /// The number of its subgroup.
  virtual Val subgroup() = 0;
  /// Waits for the whole workgroup, and orders its accesses to shared memory.
  virtual void barrier() = 0;
  /// The value of the thread in this subgroup whose number differs by `mask`. All its threads must take part.
  Val shuffle_xor(const Val& a, int mask);

  /// The matrix unit for a dtype that has a `matrix_shape`. It is called at most once, and before `reserve_shared`.
  virtual MatrixUnit& use_matrices(DType dtype) = 0;

  /// Sets the size of shared memory. It is called at most once, before any access.
  virtual void reserve_shared(int bytes) = 0;
  /// Accesses consecutive values at a u32 byte offset, which is aligned to their total size or to 16.
  Val load_shared(const Val& offset, Type type, int lanes);
  void store_shared(const Val& offset, const Val& value);
  /// The same for the bits of elements, as in `store`.
  void store_shared_bits(const Val& offset, const Val& bits, int item_bytes);

  /// Aligned elements as they lie in memory, in u32 words, which take fewer registers than what `load` gives.
  Val load_words(const Elements& elements, int lanes);
  /// What `load` would have given.
  static Val unpack_words(const Val& words, int item_bytes, int lanes);

  /// The byte address of each lane of the index.
  static Val address(const Elements& elements);

  Val load(const Elements& elements, int lanes, const Val& mask) final;
  Val load_unaligned(const Elements& elements, int lanes) final;
  void store(const Elements& elements, const Val& bits, const Val& mask) final;

  /// Leaves at once in workgroups from number `count` on, if the target can launch such.
  virtual void skip_groups_from(const Val& /*count*/) {}

 protected:
  enum class Space : std::uint8_t { kGlobal, kShared };

  /// The offset is a u32.
  virtual Val read_argument(const Val& offset, Type type) = 0;
  virtual Val launched_workgroup() = 0;

  /// One aligned access of 1, 2, 4, 8 or 16 bytes, as u32 words.
  virtual Val read(Space space, const Val& address, int bytes) = 0;
  virtual void write(Space space, const Val& address, const Val& words, int bytes) = 0;
  virtual Val shuffle_word(const Val& word, int mask) = 0;

  /// A value's lanes as they lie in shared memory.
  static Val shared_words(const Val& value);

 private:
  Val read_words(Space space, const Val& address, int bytes);
  Val read_elements(Space space, const Val& address, int item_bytes, int lanes);
  void write_elements(Space space, const Val& address, const Val& bits, int item_bytes);

  Val member_offset_;
  Val member_group_;
};

/// The bytes that a value of this type takes in shared memory.
constexpr int shared_size(Type type) { return bit_width(type) == 64 ? 8 : 4; }

}  // namespace sinter::codegen
