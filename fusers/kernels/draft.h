// A kernel on its way from exact shapes to a description that many shapes share.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "fusers/kernels/lowering/scalar_program.h"
#include "ir/kernel.h"
#include "ir/tensor_map.h"

namespace sinter {

/// A kernel whose sizes are all still fixed, and what its buffers and scalars stand for.
struct KernelDraft {
  KernelDescription kernel;
  std::vector<Binding> buffers;
  /// The segment's number for each of the kernel's scalars.
  std::vector<std::uint32_t> scalars;
  /// The program's id of each of the kernel's expressions.
  std::vector<ExprId> origins;
  /// As many as `Pipeline::maps`.
  std::vector<TensorMap> maps;
  bool blocked = false;
  /// Into how many parts a pipelined matmul wants its depth cut. Its tiles are then those of one part.
  int depth_parts = 1;
  /// Which of its candidates scheduling is to take, 0 being the one that it expects to be fastest.
  int variant = 0;
  /// How many candidates scheduling had.
  int variant_count = 1;

  [[nodiscard]] std::int64_t extent(Dim dim) const { return kernel.extents[dim].value; }
};

/// Takes from the program what its stores need, in an order that depends only on their structure.
KernelDraft make_draft(const ScalarProgram& program);

/// One launch of a generated kernel.
struct Launch {
  /// An encoded `KernelDescription`.
  Bytes description;
  std::uint32_t groups = 0;
  /// The argument block, with the sizes filled in and room before them for the buffers and scalars, and then
  /// the kernel's `TensorMap`s.
  Bytes arguments;
  std::vector<Binding> buffers;
  std::vector<std::uint32_t> scalars;
  /// In a packed launch, the number of members, and the size of each one's block. `buffers` and `scalars` are then
  /// those of one member after another.
  std::uint32_t members = 0;
  std::uint32_t member_bytes = 0;
};

auto fields(Record<Launch> auto& l) {
  return std::tie(l.description, l.groups, l.arguments, l.buffers, l.scalars, l.members, l.member_bytes);
}

/// Turns the sizes of a scheduled draft into arguments, keeping of each only whether vectors fit it.
/// Those for which `max_argument_bytes` leaves no room stay fixed, as do the short steps of a CPU's loads and the
/// sizes that decode quantized blocks.
Launch generalize(KernelDraft draft, int max_argument_bytes);

}  // namespace sinter
