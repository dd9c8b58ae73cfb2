#include "fusers/kernels/draft.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/lanes.h"

namespace sinter {
namespace {

// Schedules step past an extent by up to a tile before they clamp, and division needs dividends below 2^31.
constexpr std::int64_t kNarrowIndexLimit = (std::int64_t{1} << 31) - (std::int64_t{1} << 24);

class Extraction {
 public:
  explicit Extraction(const ScalarProgram& program) : program_(program) {}

  KernelDraft run() && {
    KernelDescription& kernel = draft_.kernel;
    for (const Dim dim : kDims) {
      kernel.extents[dim] = {program_.extents[dim]};
      note_magnitude(program_.extents[dim]);
    }
    for (Store store : program_.stores) {
      store.value = copy(store.value);
      store.index = copy(store.index);
      store.buffer = buffer(store.buffer);
      kernel.stores.push_back(store);
    }
    draft_.blocked = program_.blocked;
    kernel.buffer_count = draft_.buffers.size();
    kernel.scalar_count = draft_.scalars.size();
    return std::move(draft_);
  }

 private:
  void note_magnitude(std::int64_t value) { draft_.kernel.wide |= std::abs(value) >= kNarrowIndexLimit; }

  std::uint32_t buffer(std::uint64_t original) {
    const auto [entry, added] = buffers_.try_emplace(original, draft_.buffers.size());
    if (added) draft_.buffers.push_back(program_.buffers[original]);
    return entry->second;
  }

  ExprId copy(ExprId id) {
    if (const auto known = copies_.find(id); known != copies_.end()) return known->second;
    Expr expr = program_.algebra.exprs()[id];
    for (ExprId& operand : expr.operands) operand = copy(operand);
    if (expr.kind == ExprKind::kLoad || expr.kind == ExprKind::kLookup || expr.kind == ExprKind::kMergeRank) {
      expr.immediate = buffer(expr.immediate);
    }
    if (expr.kind == ExprKind::kScalar) {
      draft_.scalars.push_back(std::exchange(expr.immediate, draft_.scalars.size()));
    }
    note_magnitude(program_.algebra.range(id).low);
    note_magnitude(program_.algebra.range(id).high);
    for (const Size size : expr.sizes) note_magnitude(size.value);
    draft_.kernel.exprs.push_back(std::move(expr));
    draft_.origins.push_back(id);
    return copies_[id] = draft_.kernel.exprs.size() - 1;
  }

  const ScalarProgram& program_;
  KernelDraft draft_;
  absl::flat_hash_map<ExprId, ExprId> copies_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> buffers_;
};

// The expressions that decode quantized blocks, with all of a sum over those. Their many sizes follow from the format
// and the length of a row, and constants among them are what makes decoding cheap.
std::vector<bool> find_decoding(const std::vector<Expr>& exprs) {
  const std::vector<bool> reads = depends_on_codes(exprs);
  std::vector<ExprId> roots;
  for (ExprId id = 0; id < exprs.size(); ++id) {
    if (reads_codes(exprs[id]) || (exprs[id].kind == ExprKind::kReduce && reads[id])) roots.push_back(id);
  }
  return needed_for(exprs, roots);
}

// Turns a kernel's sizes into arguments.
class SizePassing {
 public:
  SizePassing(KernelDescription& kernel, std::int64_t max_argument_bytes)
      : kernel_(kernel), room_(max_argument_bytes / 8 * 8) {
    // These are the CPU's schedules, which alone have a use for knowing that a factor is a short step.
    if (!kernel.group_span.is(0) && !kernel.threads.resident) cpu_lanes_.emplace(kernel.exprs, kernel.vector);
  }

  /// Returns the arguments' values.
  std::vector<std::int64_t> run() && {
    const std::vector<bool> decodes = find_decoding(kernel_.exprs);
    for (std::size_t id = 0; id < kernel_.exprs.size(); ++id) {
      add_reciprocal(kernel_.exprs[id]);
      if (!decodes[id]) pass_sizes_of(kernel_.exprs[id]);
    }
    for (Size& extent : kernel_.extents.values) {
      if (!extent.is(1)) pass(extent);
    }
    for (Size* size : {&kernel_.part_span, &kernel_.group_span, &kernel_.row_span, &kernel_.groups,
                       &kernel_.pipeline.channels, &kernel_.pipeline.sweeps}) {
      if (!size->is(0)) pass(*size);
    }
    for (WindowAxis& axis : kernel_.pipeline.windows) {
      std::apply([&](auto&... sizes) { (pass(sizes), ...); }, fields(axis));
    }
    return std::move(values_);
  }

 private:
  void pass(Size& size) {
    if (std::cmp_greater(kernel_.size_offset(values_.size() + 2), room_)) return;
    values_.push_back(size.value);
    size = {1, static_cast<std::uint32_t>(values_.size())};
  }

  void pass_with_alignment(Size& size) {
    int multiple = 1;
    for (const int width : {kernel_.vector.lanes, kernel_.tile.left.lanes, kernel_.tile.right.lanes,
                            kernel_.score_tile.left.lanes, kernel_.score_tile.right.lanes}) {
      if (size.is_multiple_of(width)) multiple = std::max(multiple, width);
    }
    pass(size);
    if (!size.is_fixed()) size.value = multiple;
  }

  // A size that meets the same index again is the same argument, so that the product or the test is done once.
  void pass_beside(ExprId index, Size& size) {
    const auto [entry, is_new] = met_.try_emplace(std::pair(index, size.value), size);
    if (is_new) pass_with_alignment(entry->second);
    size = entry->second;
  }

  [[nodiscard]] bool stays_fixed(ExprId index, Size factor) const {
    return factor.is(1) || (cpu_lanes_ && is_short_step(factor.value) && cpu_lanes_->step(index).value_or(0) != 0);
  }

  void add_reciprocal(Expr& expr) const {
    if (expr.kind != ExprKind::kQuotient || kernel_.wide) return;
    const Reciprocal inverse = reciprocal(static_cast<std::uint32_t>(expr.sizes[0].value));
    expr.sizes.push_back({inverse.multiplier});
    expr.sizes.push_back({inverse.shift});
  }

  void pass_sizes_of(Expr& expr) {
    if (expr.kind == ExprKind::kSum) {
      for (std::size_t term = 0; term < expr.operands.size(); ++term) {
        if (!stays_fixed(expr.operands[term], expr.sizes[term])) pass_beside(expr.operands[term], expr.sizes[term]);
      }
      if (!expr.sizes.back().is(0)) pass_with_alignment(expr.sizes.back());
    } else if (!expr.sizes.empty()) {
      pass_beside(expr.operands[0], expr.sizes[0]);
      for (std::size_t i = 1; i < expr.sizes.size(); ++i) pass(expr.sizes[i]);
    }
  }

  KernelDescription& kernel_;
  std::int64_t room_;
  std::optional<LaneAnalysis> cpu_lanes_;
  std::vector<std::int64_t> values_;
  absl::flat_hash_map<std::pair<ExprId, std::int64_t>, Size> met_;
};

}  // namespace

KernelDraft make_draft(const ScalarProgram& program) { return Extraction(program).run(); }

Launch generalize(KernelDraft draft, int max_argument_bytes) {
  KernelDescription& kernel = draft.kernel;
  if (kernel.groups.value > std::numeric_limits<std::int32_t>::max()) {
    throw Error(ErrorCode::kUnsupported, "a kernel would need " + std::to_string(kernel.groups.value) +
                                             " workgroups, and a launch can have 2^31 - 1");
  }
  Launch launch{.groups = static_cast<std::uint32_t>(kernel.groups.value),
                .buffers = std::move(draft.buffers),
                .scalars = std::move(draft.scalars)};

  const ByteView maps = std::as_bytes(std::span(draft.maps));
  const std::vector<std::int64_t> values = SizePassing(kernel, max_argument_bytes - std::ssize(maps)).run();
  kernel.size_count = values.size();
  launch.arguments.resize(kernel.argument_bytes());
  for (std::uint32_t i = 0; i < values.size(); ++i) {
    std::memcpy(&launch.arguments[kernel.size_offset(i + 1)], &values[i], kernel.wide ? 8 : 4);  // Little-endian.
  }
  launch.arguments.insert(launch.arguments.end(), maps.begin(), maps.end());
  launch.description = encode(kernel);
  return launch;
}

}  // namespace sinter
