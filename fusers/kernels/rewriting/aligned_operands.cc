#include "fusers/kernels/rewriting/aligned_operands.h"

#include <algorithm>
#include <utility>

#include "fusers/kernels/rewriting/substitution.h"
#include "fusers/kernels/scheduling/pipelined.h"
#include "fusers/kernels/scheduling/tensor_maps.h"
#include "fusers/kernels/scheduling/vectorization.h"
#include "ir/lanes.h"

namespace sinter {
namespace {

// The shares of the nominal rates that are reached: by a product whose threads fetch single elements, by one that the
// copy engine feeds, and by the copy.
constexpr double kUnalignedShare = 0.15;
constexpr double kAlignedShare = 0.6;
constexpr double kCopyShare = 0.5;

/// An operand as `matrices` of lines that run along `fast`.
struct Lines {
  ExprId operand;
  Dim fast;
  Dim slow;
  std::int64_t matrices;
};

class Aligner {
 public:
  Aligner(const ScalarProgram& program, const KernelDraft& draft) : program_(program), draft_(draft) {}

  /// Returns false if the operand is neither readable as it is, nor a plain load.
  bool note(ExprId operand, Dim outer) {
    if (map_matrices(draft_, operand, outer, Dim::kReduced)) return true;
    const Expr& load = draft_.kernel.exprs[operand];
    if (load.kind != ExprKind::kLoad || !is_half(load.dtype)) return false;
    const Dim fast = contiguous_dim(draft_, loads_of(draft_, {&operand, 1}), {Dim::kReduced, outer});
    const bool has_batch = LaneAnalysis(draft_.kernel.exprs, {}).depends_on(operand, Dim::kBatch);
    const Lines lines{draft_.origins[operand], fast, fast == outer ? Dim::kReduced : outer,
                      has_batch ? draft_.extent(Dim::kBatch) : 1};
    misfits_.push_back(lines);
    // Overlapping windows would take many times their own memory.
    const std::int64_t elements = lines.matrices * draft_.extent(outer) * draft_.extent(Dim::kReduced);
    return elements * TensorMap::kItemBytes <= draft_.buffers[load.immediate].bytes;
  }

  [[nodiscard]] bool pays(const DeviceProperties& device) const {
    double copying = 0;
    for (const Lines& lines : misfits_) {
      copying += device.launch_seconds + (2.0 * TensorMap::kItemBytes * static_cast<double>(size(lines)) /
                                          device.bytes_per_second / kCopyShare);
    }
    const double flops = 2.0 * static_cast<double>(tile_count(draft_, 1, 1)) *
                         static_cast<double>(draft_.extent(Dim::kReduced) * std::ssize(draft_.kernel.products()));
    return !misfits_.empty() &&
           copying < flops / device.matrix_flops_per_second * ((1 / kUnalignedShare) - (1 / kAlignedShare));
  }

  /// Fills in `aligned`, which starts empty.
  std::vector<ScalarProgram> rewrite(ScalarProgram& aligned) const {
    IndexAlgebra& algebra = aligned.algebra;
    const PerDim<ExprId> at = coordinates_of(aligned);
    Substitution moved(program_.algebra, algebra, at);
    std::vector<ScalarProgram> copies;
    for (const Lines& lines : misfits_) {
      const std::uint32_t buffer = add_scratch(aligned.buffers, size(lines) * TensorMap::kItemBytes);
      copies.push_back(copy_of(lines, aligned, buffer));
      const ExprId matrix = lines.matrices > 1 ? at[Dim::kBatch] : algebra.constant(0);
      const ExprId line = algebra.scale_add(matrix, program_.extents[lines.slow], at[lines.slow]);
      const ExprId place = algebra.scale_add(line, pitch(lines), at[lines.fast]);
      moved.define(lines.operand, algebra.value({ExprKind::kLoad, dtype(lines), {}, {place}, {}, buffer}));
    }
    for (const Store& store : program_.stores) aligned.stores.push_back(moved(store));
    return copies;
  }

 private:
  [[nodiscard]] DType dtype(const Lines& lines) const { return program_.algebra.exprs()[lines.operand].dtype; }
  [[nodiscard]] std::int64_t pitch(const Lines& lines) const { return padded_pitch(program_.extents[lines.fast]); }
  [[nodiscard]] std::int64_t size(const Lines& lines) const {
    return lines.matrices * program_.extents[lines.slow] * pitch(lines);
  }

  // The padding is never read, so it gets any of its line's elements.
  [[nodiscard]] ScalarProgram copy_of(const Lines& lines, const ScalarProgram& aligned, std::uint32_t buffer) const {
    ScalarProgram copy = empty_like(aligned, grid_of(1, 1, size(lines), 1));
    IndexAlgebra& algebra = copy.algebra;
    const ExprId place = coordinates_of(copy)[Dim::kElement];
    const ExprId line = algebra.quotient(place, pitch(lines));
    PerDim<ExprId> at;
    at.values.fill(algebra.constant(0));
    at[Dim::kBatch] = algebra.quotient(line, program_.extents[lines.slow]);
    at[lines.slow] = algebra.remainder(line, program_.extents[lines.slow]);
    at[lines.fast] = algebra.clamp(algebra.remainder(place, pitch(lines)), program_.extents[lines.fast]);
    copy.stores.push_back({buffer, dtype(lines), place, Substitution(program_.algebra, algebra, at)(lines.operand)});
    return copy;
  }

  const ScalarProgram& program_;
  const KernelDraft& draft_;
  std::vector<Lines> misfits_;
};

}  // namespace

std::int64_t padded_pitch(std::int64_t length) { return round_up(length, TensorMap::kLineElements); }

std::vector<ScalarProgram> align_operands(ScalarProgram& program, const KernelDraft& draft,
                                          const DeviceProperties& device) {
  const KernelDescription& kernel = draft.kernel;
  if (!has_pipelines(device) || !kernel.has(ExprKind::kProduct) || kernel.has(ExprKind::kScore) ||
      !is_half(kernel.exprs[kernel.product()].dtype)) {
    return {};
  }
  Aligner aligner(program, draft);
  const ExprId left = kernel.exprs[kernel.product()].operands[0];
  const auto note_right = [&](ExprId product) {
    return aligner.note(kernel.exprs[product].operands[1], Dim::kElement);
  };
  if (!(map_windows(draft, left) || aligner.note(left, Dim::kRow)) ||
      !std::ranges::all_of(kernel.products(), note_right) || !aligner.pays(device)) {
    return {};
  }
  ScalarProgram aligned = empty_like(program, program.extents);
  std::vector<ScalarProgram> copies = aligner.rewrite(aligned);
  program = std::move(aligned);
  return copies;
}

}  // namespace sinter
