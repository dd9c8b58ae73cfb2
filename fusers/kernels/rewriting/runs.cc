#include "fusers/kernels/rewriting/runs.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "ir/lanes.h"

namespace sinter {
namespace {

/// An element at a constant distance from a base index, and the load of it or the value that is stored there.
struct Member {
  std::int64_t offset = 0;
  ExprId value = 0;
};

/// The accesses to one buffer, in one dtype, from one base.
struct Family {
  std::uint32_t buffer = 0;
  DType dtype = f32;
  ExprId base = 0;
  std::vector<Member> members;
};

class RunMerger {
 public:
  RunMerger(ScalarProgram& program, int widest_bytes)
      : program_(program), algebra_(program.algebra), widest_bytes_(widest_bytes) {}

  void merge_loads(const std::function<bool(ExprId)>& may_merge) {
    const std::vector<bool> live = find_live();
    rewritten_.resize(live.size());
    std::iota(rewritten_.begin(), rewritten_.end(), 0);
    for (ExprId id = 0; id < live.size(); ++id) {
      const Expr expr = algebra_.exprs()[id];
      if (live[id] && expr.kind == ExprKind::kLoad && may_merge(id))
        add(expr.immediate, expr.dtype, expr.operands[0], id);
    }
    for_each_chunk(&RunMerger::load_chunk);

    // Indices stay as they are, with the loads that their lookups need.
    for (ExprId id = 0; id < live.size(); ++id) {
      Expr expr = algebra_.exprs()[id];
      if (!live[id] || expr.kind <= ExprKind::kLoad) continue;
      for (ExprId& operand : expr.operands) operand = rewritten_[operand];
      rewritten_[id] = algebra_.value(std::move(expr));
    }
    for (Store& store : program_.stores) store.value = rewritten_[store.value];
  }

  void merge_stores() {
    for (const Store& store : std::exchange(program_.stores, {}))
      add(store.buffer, store.dtype, store.index, store.value);
    for_each_chunk(&RunMerger::store_chunk);
  }

 private:
  /// Takes the members, of which there is at least one, that lie among the `width` elements from `start`.
  using ChunkHandler = void (RunMerger::*)(const Family&, std::span<const Member>, std::int64_t start, int width);

  [[nodiscard]] std::vector<bool> find_live() const {
    std::vector<ExprId> values;
    values.reserve(program_.stores.size());
    for (const Store& store : program_.stores) values.push_back(store.value);
    return needed_for(algebra_.exprs(), values);
  }

  void add(std::uint32_t buffer, DType dtype, ExprId index, ExprId value) {
    const auto [base, offset] = algebra_.split_off_constant(index);
    Family& family = families_.try_emplace({buffer, dtype, base}, Family{buffer, dtype, base}).first->second;
    family.members.insert(std::ranges::lower_bound(family.members, offset, {}, &Member::offset), {offset, value});
  }

  void for_each_chunk(ChunkHandler handle) {
    for (const auto& [key, family] : std::exchange(families_, {})) {
      const std::int64_t width =
          std::gcd(algebra_.known_multiple(family.base), widest_bytes_ / item_size(family.dtype));
      cut(family, family.members, static_cast<int>(width), handle);
    }
  }

  void cut(const Family& family, std::span<const Member> members, int width, ChunkHandler handle) {
    while (!members.empty()) {
      const std::int64_t start = members[0].offset & -std::int64_t{width};
      const auto count = std::ranges::lower_bound(members, start + width, {}, &Member::offset) - members.begin();
      (this->*handle)(family, members.first(count), start, width);
      members = members.subspan(count);
    }
  }

  ExprId index_of(const Family& family, std::int64_t offset) {
    return algebra_.scale_add(family.base, 1, algebra_.constant(offset));
  }

  void load_chunk(const Family& family, std::span<const Member> members, std::int64_t start, int width) {
    if (members.size() == 1) return;
    const ExprId index = index_of(family, start);
    const std::int64_t length = program_.buffers[family.buffer].bytes / item_size(family.dtype);
    const bool is_inside = length % width == 0 || algebra_.range(index).high + width <= length;
    const std::int64_t middle = start + (width / 2);
    if (!is_inside || members.back().offset < middle || members.front().offset >= middle) {
      cut(family, members, width / 2, &RunMerger::load_chunk);
      return;
    }
    const ExprId run = algebra_.value({ExprKind::kLoad, family.dtype, {}, {index}, {}, family.buffer, width});
    for (const auto& [offset, load] : members) {
      rewritten_[load] =
          algebra_.value({ExprKind::kPick, family.dtype, {}, {run}, {}, static_cast<std::uint64_t>(offset - start)});
    }
  }

  void store_chunk(const Family& family, std::span<const Member> members, std::int64_t start, int width) {
    if (std::ssize(members) < width) {
      cut(family, members, width / 2, &RunMerger::store_chunk);
      return;
    }
    Expr run{.kind = ExprKind::kRun, .dtype = family.dtype, .run = width};
    for (const Member& member : members) run.operands.push_back(member.value);
    program_.stores.push_back({family.buffer, family.dtype, index_of(family, start), algebra_.value(std::move(run))});
  }

  ScalarProgram& program_;
  IndexAlgebra& algebra_;
  int widest_bytes_;
  std::map<std::tuple<std::uint32_t, DType, ExprId>, Family> families_;
  std::vector<ExprId> rewritten_;
};

}  // namespace

void merge_into_runs(ScalarProgram& program, int widest_bytes) {
  RunMerger merger(program, widest_bytes);
  merger.merge_loads([](ExprId) { return true; });
  merger.merge_stores();
}

void merge_common_loads(ScalarProgram& program, int widest_bytes) {
  const LaneAnalysis analysis(program.algebra.exprs(), {});
  RunMerger(program, widest_bytes).merge_loads([&](ExprId id) { return !analysis.depends_on(id, Dim::kElement); });
}

}  // namespace sinter
