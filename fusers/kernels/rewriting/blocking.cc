#include "fusers/kernels/rewriting/blocking.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "fusers/kernels/rewriting/runs.h"
#include "fusers/kernels/rewriting/substitution.h"
#include "fusers/kernels/scheduling/vectorization.h"

namespace sinter {
namespace {

// With fewer threads than this for each multiprocessor, latency sets the pace, and blocks only make it longer.
constexpr std::int64_t kLeastThreadsPerUnit = 256;
// The expressions of all of a block's elements before any are shared. It bounds the time to plan and to compile.
constexpr std::int64_t kMostExprs = 6144;
// The words that a thread loads and stores. It holds them in registers, and more would leave too few threads.
constexpr int kMostWords = 96;
constexpr std::int64_t kLongestSide = 8;
constexpr std::size_t kMostAxesTried = 4;
// In a transpose, the neighbouring threads that go along the innermost axis, and then across it. Further ones go along
// again, since most buffers run that way.
constexpr std::int64_t kThreadsAlongInner = 8;
constexpr std::int64_t kThreadsAcross = 8;

// A multiprocessor issues four subgroups' instructions in a cycle, looks up one line, and moves most of a sector.
constexpr int kSubgroup = 32;
constexpr std::int64_t kLineBytes = 128;
constexpr std::int64_t kSectorBytes = 32;
constexpr double kCyclesPerInstruction = 0.25;
constexpr double kCyclesPerSector = 1.5;
// What any thread does to find its place and to test it.
constexpr std::size_t kPrologueInstructions = 16;

/// `height` rows, `stride` apart, of `width` consecutive elements. `stride * extent` is the next axis out.
struct Block {
  std::int64_t width = 1;
  std::int64_t height = 1;
  std::int64_t stride = 1;
  std::int64_t extent = 1;
  bool transposes = false;
};

/// The value of every index at one element. A lookup is taken to give 0.
std::vector<std::int64_t> indices_at(const std::vector<Expr>& exprs, std::int64_t element) {
  std::vector<std::int64_t> values(exprs.size());
  for (std::size_t id = 0; id < exprs.size(); ++id) {
    const Expr& expr = exprs[id];
    if (expr.kind == ExprKind::kDimension) values[id] = element;
    if (expr.sizes.empty()) continue;
    const std::int64_t size = expr.sizes.back().value;
    if (expr.kind == ExprKind::kSum) {
      values[id] = size;
      for (std::size_t i = 0; i < expr.operands.size(); ++i)
        values[id] += values[expr.operands[i]] * expr.sizes[i].value;
      continue;
    }
    const std::int64_t operand = values[expr.operands[0]];
    if (expr.kind == ExprKind::kQuotient) values[id] = operand / size;
    if (expr.kind == ExprKind::kRemainder) values[id] = operand % size;
    if (expr.kind == ExprKind::kClamp) values[id] = std::clamp<std::int64_t>(operand, 0, size - 1);
  }
  return values;
}

/// Roughly the cycles that a subgroup from the middle of the grid takes; infinite if it needs too many registers.
double subgroup_cycles(const KernelDraft& draft) {
  const std::vector<Expr>& exprs = draft.kernel.exprs;
  const std::int64_t first = draft.extent(Dim::kElement) / 2 / kSubgroup * kSubgroup;
  std::vector<std::vector<std::int64_t>> threads;
  threads.reserve(kSubgroup);
  for (int i = 0; i < kSubgroup; ++i) threads.push_back(indices_at(exprs, first + i));

  double cycles = kCyclesPerInstruction * static_cast<double>(kPrologueInstructions + exprs.size());
  int words = 0;
  absl::flat_hash_set<std::pair<std::uint64_t, std::int64_t>> sectors;
  const auto access = [&](std::uint64_t buffer, ExprId index, DType dtype, int run) {
    absl::flat_hash_set<std::int64_t> lines;
    for (const std::vector<std::int64_t>& thread : threads) {
      const std::int64_t byte = thread[index] * item_size(dtype);
      cycles += lines.insert(byte / kLineBytes).second ? 1 : 0;
      cycles += sectors.emplace(buffer, byte / kSectorBytes).second ? kCyclesPerSector : 0;
    }
    words += ((run * item_size(dtype)) + 3) / 4;
  };
  for (const Expr& expr : exprs) {
    if (expr.kind == ExprKind::kLoad) access(expr.immediate, expr.operands[0], expr.dtype, expr.run);
  }
  for (const Store& store : draft.kernel.stores) {
    sectors.clear();  // The first-level cache gathers loads, but passes each store on.
    access(store.buffer, store.index, store.dtype, exprs[store.value].run);
  }
  return words > kMostWords ? std::numeric_limits<double>::infinity() : cycles;
}

/// From a thread's number to the first element of its block.
View first_elements(const Block& block, std::int64_t elements) {
  const std::int64_t along = block.stride / block.width;
  const std::int64_t together = std::gcd(along, kThreadsAlongInner);
  const std::int64_t inner = block.transposes && together > 1 ? together : along;
  const std::int64_t down = block.extent / block.height;
  const std::int64_t across = std::gcd(down, kThreadsAcross);
  const std::int64_t plane = block.stride * block.extent;
  const std::int64_t row = block.stride * block.height;
  return {{elements / plane, down / across, along / inner, across, inner},
          {plane, across * row, inner * block.width, row, block.width}};
}

class BlockSearch {
 public:
  BlockSearch(const ScalarProgram& program, const KernelDraft& draft, const DeviceProperties& device)
      : program_(program),
        draft_(draft),
        device_(device),
        elements_(draft.extent(Dim::kElement)),
        accesses_(accesses_of(draft)),
        strides_(axis_strides(draft)) {
    const std::vector<Expr>& exprs = draft.kernel.exprs;
    for (const Expr& expr : exprs) {
      if (expr.kind == ExprKind::kBelow) note_pieces(exprs[expr.operands[0]], expr.sizes[0].value);
    }
  }

  std::optional<KernelDraft> run() && {
    const int widest = widest_gpu_lanes(accesses_, device_.target);
    const bool is_plain = has_plain_vectors(draft_, accesses_, widest);
    if (is_plain && (!pieces_ || pieces_->stride % widest != 0)) return std::nullopt;
    best_cycles_ = subgroup_cycles(draft_);
    if (is_plain) {
      try_block({.width = widest, .stride = widest});
      best_.reset();  // That is what plain vectors do, and only the time to beat.
      pieces_->width = widest;
      try_block(*pieces_);
      return std::move(best_);
    }
    std::int64_t width = widest;
    while (width > 1 && *strides_.lower_bound(width) % width != 0) width /= 2;
    try_width(width);
    if (const std::int64_t innermost = *strides_.begin(); innermost < widest && width % innermost != 0)
      try_width(innermost);
    return std::move(best_);
  }

 private:
  // A concat computes all its pieces at each element, and keeps one. If they are equally long and lie along the last
  // axis, a block with a row in each wastes nothing, and shares what they have in common, as the halves of a rope do.
  void note_pieces(const Expr& coordinate, std::int64_t bound) {
    if (coordinate.kind != ExprKind::kRemainder ||
        draft_.kernel.exprs[coordinate.operands[0]].kind != ExprKind::kDimension)
      return;
    const std::int64_t length = coordinate.sizes[0].value;
    if (length % bound != 0 || length / bound > kLongestSide || elements_ % length != 0) return;
    if (!pieces_ || bound < pieces_->stride)
      pieces_ = {.height = length / bound, .stride = bound, .extent = length / bound};
  }

  void try_width(std::int64_t width) {
    if (width > 1) try_block({.width = width, .stride = width});
    std::size_t tried = 0;
    for (const std::int64_t stride : strides_) {
      if (stride % width != 0 || stride == elements_ || ++tried > kMostAxesTried) continue;
      const auto is_outside = [&](std::int64_t other) { return other > stride && other % stride == 0; };
      const std::int64_t extent = *std::ranges::find_if(strides_, is_outside) / stride;
      Block block{width, std::gcd(extent, kLongestSide), stride, extent, is_contiguous_across(stride)};
      while (block.height > 1 && !try_block(block)) block.height /= 2;
    }
  }

  /// Whether memory is contiguous between elements that are `stride` apart, in a buffer that is not a small one.
  [[nodiscard]] bool is_contiguous_across(std::int64_t stride) const {
    const std::vector<std::int64_t> here = indices_at(draft_.kernel.exprs, 0);
    const std::vector<std::int64_t> next = indices_at(draft_.kernel.exprs, stride);
    return std::ranges::any_of(accesses_, [&](const Access& access) {
      return access.bytes * kLongestSide >= elements_ && std::abs(next[access.index] - here[access.index]) == 1;
    });
  }

  /// Returns whether the block is within the limits.
  bool try_block(const Block& block) {
    const std::int64_t size = block.width * block.height;
    if (size * std::ssize(draft_.kernel.exprs) > kMostExprs) return false;
    if (elements_ / size < kLeastThreadsPerUnit * device_.compute_units) return false;

    ScalarProgram blocked = empty_like(program_, grid_of(1, 1, elements_ / size, 1));
    blocked.blocked = true;
    IndexAlgebra& algebra = blocked.algebra;
    PerDim<ExprId> at = coordinates_of(blocked);
    const ExprId first = algebra.apply(first_elements(block, elements_), at[Dim::kElement]);
    for (std::int64_t i = 0; i < size; ++i) {
      const std::int64_t offset = (i / block.width * block.stride) + (i % block.width);
      at[Dim::kElement] = algebra.scale_add(first, 1, algebra.constant(offset));
      Substitution element(program_.algebra, algebra, at);
      for (const Store& store : program_.stores) blocked.stores.push_back(element(store));
    }
    merge_into_runs(blocked, device_.target.vector_bytes);

    KernelDraft draft = make_draft(blocked);
    const double cycles = subgroup_cycles(draft) / static_cast<double>(size);
    if (cycles < best_cycles_) {
      best_cycles_ = cycles;
      best_ = std::move(draft);
    }
    return std::isfinite(cycles);
  }

  const ScalarProgram& program_;
  const KernelDraft& draft_;
  const DeviceProperties& device_;
  std::int64_t elements_;
  std::vector<Access> accesses_;
  std::set<std::int64_t> strides_;
  std::optional<Block> pieces_;
  std::optional<KernelDraft> best_;
  double best_cycles_ = 0;
};

}  // namespace

std::optional<KernelDraft> block_loop(const ScalarProgram& program, const KernelDraft& draft,
                                      const DeviceProperties& device) {
  const auto is_core = [](const Expr& expr) {
    return expr.kind == ExprKind::kReduce || expr.kind == ExprKind::kProduct;
  };
  const bool is_loop = draft.extent(Dim::kReduced) == 1 && std::ranges::none_of(draft.kernel.exprs, is_core);
  const bool is_large = draft.extent(Dim::kElement) >= kLongestSide * kLeastThreadsPerUnit * device.compute_units;
  if (device.target.kind == DeviceKind::kCpu || !is_loop || !is_large) return std::nullopt;
  return BlockSearch(program, draft, device).run();
}

}  // namespace sinter
