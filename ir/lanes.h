// How each expression of a kernel changes across the lanes of a vector. Scheduling uses this to choose vector widths,
// and the code generator to choose between scalar, vector and per-lane code.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/kernel.h"

namespace sinter {

enum class LanePattern : std::uint8_t {
  kUniform,     ///< The same in every lane.
  kContiguous,  ///< An index that goes up by one from lane to lane.
  kVarying,     ///< Anything else.
};

/// Whether a CPU reads elements that are this far apart with one wide load and a shuffle.
constexpr bool is_short_step(std::int64_t step) { return step == 1 || step == -1 || step == 2; }

class LaneAnalysis {
 public:
  LaneAnalysis(const std::vector<Expr>& exprs, Vectorization vector);

  [[nodiscard]] Vectorization vector() const { return vector_; }
  [[nodiscard]] LanePattern pattern(ExprId id) const { return facts_[id].pattern; }
  /// Whether an index is contiguous and starts at a multiple of the lane count.
  [[nodiscard]] bool is_aligned(ExprId id) const {
    return pattern(id) == LanePattern::kContiguous && facts_[id].multiple == vector_.lanes;
  }
  /// What an index gains from lane to lane, among the lanes in which no clamp acts, if that is 0 or a short step.
  [[nodiscard]] std::optional<int> step(ExprId id) const { return facts_[id].step; }
  /// Whether the expression changes along the dimension. A reduction's result does not change along `Dim::kReduced`.
  [[nodiscard]] bool depends_on(ExprId id, Dim dim) const { return (facts_[id].dims & bit(dim)) != 0; }

 private:
  struct Facts {
    LanePattern pattern = LanePattern::kUniform;
    /// The greatest power of two, up to the lane count, that is known to divide an index in the first lane.
    std::int64_t multiple = 1;
    unsigned dims = 0;
    std::optional<int> step;
  };

  static unsigned bit(Dim dim) { return 1U << static_cast<unsigned>(dim); }
  [[nodiscard]] Facts analyse(const Expr& expr) const;
  [[nodiscard]] Facts analyse_sum(const Expr& sum) const;
  [[nodiscard]] std::optional<int> find_step(const Expr& expr, LanePattern pattern) const;

  Vectorization vector_;
  bool has_lookups_;
  std::vector<Facts> facts_;
};

/// The loads of a GPU's row kernel that read aligned vectors, other ones in each row, and wait for no reduction.
std::vector<ExprId> streamed_loads(const KernelDescription& kernel);
/// Those of them that `ThreadLayout::copied` is about, whose vectors are whole words.
std::vector<ExprId> copied_loads(const KernelDescription& kernel);
/// The size of a vector of a load.
inline int vector_bytes(const KernelDescription& kernel, ExprId load) {
  return item_size(kernel.exprs[load].dtype) * kernel.vector.lanes;
}

/// The first few loads that vectors along `Dim::kElement` would gather, and vectors along `Dim::kRow` would not.
std::vector<ExprId> transposed_loads(const std::vector<Expr>& exprs, int lanes);

}  // namespace sinter
