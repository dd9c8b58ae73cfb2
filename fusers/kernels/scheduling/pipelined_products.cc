// The tiles of Hopper's pipelined matmul: all that fit are ranked by an estimate of their time.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "fusers/kernels/scheduling/gpu_sizing.h"
#include "fusers/kernels/scheduling/pipelined.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/scheduling/tensor_maps.h"

namespace sinter {
namespace {

constexpr int kDepth = TensorMap::kLineElements;
// A thread's 128 accumulators, which leave it enough registers for an epilogue.
constexpr int kMostBlockColumns = 256;
constexpr int kFewestStages = 3;
constexpr int kMostStages = 12;
constexpr int kFewestPartSteps = 4;
constexpr std::size_t kMostCandidates = 8;

// The estimate, in cycles. Its numbers are a least-squares fit to the times of 26 tilings on 51 layers.
constexpr double kCyclesPerSecond = 1.65e9;
constexpr double kFetchedBytesPerCycle = 77;
// A warpgroup that is alone at the tensor cores leaves a gap at each step.
constexpr double kLoneStepCycles = 24;
// What all the multiprocessors fetch slows each a little, and that is what a cluster saves.
constexpr double kCyclesPerSharedByte = 5e-6;
constexpr double kClusterStartCycles = 2500;
// For each of a thread's results: storing it, an instruction on it, and a load that had no register to arrive in early.
constexpr double kStoreCycles = 14;
constexpr double kInstructionCycles = 1.6;
constexpr double kLateLoadCycles = 7;
// Two epilogues at once each take this much longer.
constexpr double kCrowding = 1.6;
// The kernel that adds up parts.
constexpr double kLaunchCycles = 3500;
constexpr double kSumsPerCycle = 400;

struct Tiling {
  int rows = 0;
  int columns = 0;
  int consumers = 1;
  int teams = 1;
  int cluster = 1;
  /// Of the depth. A second kernel adds them up.
  int parts = 1;

  friend auto operator<=>(const Tiling&, const Tiling&) = default;
};

class Tiler {
 public:
  Tiler(const KernelDraft& draft, const DeviceProperties& device)
      : draft_(draft),
        device_(device),
        products_(static_cast<int>(draft.kernel.products().size())),
        steps_(ceil_divide(draft.extent(Dim::kReduced), kDepth)),
        arithmetic_(epilogue_cost(draft.kernel)) {
    const auto streams = std::ranges::count_if(
        accesses_of(draft), [&](const Access& access) { return access.bytes >= tile_count(draft, 1, 1); });
    reads_a_matrix_ = streams > std::ssize(draft.kernel.stores);
    for (const Binding& buffer : draft.buffers) {
      memory_cycles_ += static_cast<double>(buffer.bytes) / device.bytes_per_second * kCyclesPerSecond;
    }
  }

  /// The best few, best first.
  [[nodiscard]] std::vector<Tiling> candidates(Splitting splitting) const {
    std::vector<Tiling> all = tilings(1);
    for (int parts = 2; splitting == Splitting::kAllowed && parts <= most_parts(); ++parts) {
      if (draft_.extent(Dim::kReduced) % (std::int64_t{parts} * kDepth) != 0 || all.empty()) continue;
      all.push_back(tilings(parts).front());
    }
    rank(all);
    return all;
  }

  void apply(const Tiling& tiling, KernelDescription& kernel) const {
    kernel.schedule = Schedule::kPipelined;
    kernel.tile.rows = tiling.rows;
    kernel.tile.columns = tiling.columns;
    kernel.tile.depth = kDepth;
    // With no more than it can fill, a small kernel leaves room for the next one to start beside it.
    const std::int64_t wanted = std::max<std::int64_t>(kFewestStages, rounds(tiling) * steps_);
    kernel.tile.stages = static_cast<int>(std::min<std::int64_t>({wanted, kMostStages, room_for_stages(tiling)}));
    set_consumers(kernel, tiling.consumers);
    kernel.threads.unroll = arithmetic_ <= kMostUnrolledCost ? 2 : 1;
    kernel.pipeline.teams = tiling.teams;
    kernel.threads.cluster = tiling.cluster;
    kernel.groups = {clusters(tiling) * tiling.cluster};
  }

 private:
  void rank(std::vector<Tiling>& all) const {
    std::vector<std::pair<double, Tiling>> timed;
    timed.reserve(all.size());
    for (const Tiling& tiling : all) timed.emplace_back(cycles(tiling), tiling);
    std::ranges::sort(timed);
    all.resize(std::min(all.size(), kMostCandidates));
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = timed[i].second;
  }

  // Windows cannot start at any depth.
  [[nodiscard]] std::int64_t most_parts() const {
    if (!draft_.kernel.pipeline.windows.empty()) return 1;
    return std::min(steps_ / kFewestPartSteps,
                    device_.compute_units / tile_count(draft_, 2 * kBlockRows, kMostBlockColumns));
  }

  [[nodiscard]] std::vector<Tiling> tilings(int parts) const {
    const bool needs_whole_panels = products_ > 1 && draft_.kernel.tile.right.dim != Dim::kReduced;
    // A loop over the epilogue holds all the accumulators to its end.
    const int most_columns = arithmetic_ <= kMostUnrolledCost ? kMostBlockColumns : std::max(128, 64 * products_);
    std::vector<Tiling> all;
    for (const int columns : {256, 192, 128, 96, 64, 32}) {
      if (needs_whole_panels && columns % TensorMap::kLineElements != 0) continue;
      for (int blocks = 1; blocks <= 2 && blocks * products_ * columns <= most_columns; ++blocks) {
        const int rows = blocks * kBlockRows;
        all.push_back({rows, columns});
        for (const int cluster : {1, 2}) {
          all.insert(all.end(), {{2 * rows, columns, 2, 1, cluster}, {rows, columns, 2, 2, cluster}});
        }
      }
    }
    std::erase_if(all, [&](const Tiling& tiling) {
      const bool has_idle_team = tiling.teams > 1 && parts * tiles(tiling) * tiling.cluster <= device_.compute_units;
      return tiling.cluster > device_.compute_units || has_idle_team || room_for_stages(tiling) < kFewestStages;
    });
    for (Tiling& tiling : all) tiling.parts = parts;
    rank(all);
    return all;
  }

  [[nodiscard]] std::int64_t tiles(const Tiling& tiling) const {
    return tiling.parts * tile_count(draft_, tiling.rows * tiling.cluster, tiling.columns);
  }
  [[nodiscard]] std::int64_t clusters(const Tiling& tiling) const {
    return std::min<std::int64_t>(tiles(tiling), device_.compute_units / tiling.cluster);
  }
  [[nodiscard]] std::int64_t rounds(const Tiling& tiling) const { return ceil_divide(tiles(tiling), clusters(tiling)); }

  [[nodiscard]] int room_for_stages(const Tiling& tiling) const {
    MatmulTile tile = draft_.kernel.tile;
    tile.rows = tiling.rows;
    tile.columns = tiling.columns;
    tile.depth = kDepth;
    const int buffers = tiling.consumers * kWarpgroupWarps * epilogue_warp_bytes(draft_.kernel, tile.columns);
    const int stage = left_box(tile).bytes() + (products_ * right_box(tile).bytes()) + kStageBarrierBytes;
    return static_cast<int>(device_.max_shared_bytes - buffers) / stage;
  }

  // Of one tile's products. A narrow instruction waits for shared memory.
  [[nodiscard]] double product_cycles(const Tiling& tiling) const {
    const double width = products_ * tiling.columns;
    const double multiplying = tiling.rows / 16.0 * std::max(width / 2, 32 + (width / 4));
    const auto rows = static_cast<double>(std::min<std::int64_t>(tiling.rows, draft_.extent(Dim::kRow)));
    const double fetching = (rows + width) * TensorMap::kLineBytes / kFetchedBytesPerCycle;
    const double all_bytes =
        (width + (rows * tiling.cluster)) * TensorMap::kLineBytes * static_cast<double>(clusters(tiling));
    const double step = std::max(multiplying, fetching) + (all_bytes * kCyclesPerSharedByte) +
                        (tiling.consumers == tiling.teams ? kLoneStepCycles : 0);
    return step * static_cast<double>(steps_) / tiling.parts;
  }

  [[nodiscard]] double epilogue_cycles(const Tiling& tiling) const {
    const int team_groups = tiling.consumers / tiling.teams;
    const int results = tiling.rows * tiling.columns / (team_groups * kWarpgroupThreads);
    const bool loads_late = reads_a_matrix_ && results * products_ > kMostBlockColumns / 4;
    const double each = (kStoreCycles * products_) + (kInstructionCycles * arithmetic_ * products_) +
                        (loads_late ? kLateLoadCycles : 0);
    return results * each * (team_groups > 1 ? kCrowding : 1);
  }

  [[nodiscard]] double cycles(const Tiling& tiling) const {
    const double products = product_cycles(tiling);
    const double whole = products + epilogue_cycles(tiling);
    const double further = tiling.teams == 1 ? whole : std::max(products, whole * kCrowding / 2);
    const double busy = whole + (static_cast<double>(rounds(tiling) - 1) * further);
    const auto sums = static_cast<double>(tile_count(draft_, 1, 1) * tiling.parts * products_);
    // A smooth maximum, so that the tiles of a product that memory bounds are still told apart.
    return std::sqrt(std::hypot(busy * busy, memory_cycles_ * memory_cycles_)) +
           (tiling.cluster > 1 ? kClusterStartCycles : 0) +
           (tiling.parts > 1 ? kLaunchCycles + (sums / kSumsPerCycle) : 0);
  }

  const KernelDraft& draft_;
  const DeviceProperties& device_;
  int products_;
  std::int64_t steps_;
  int arithmetic_;
  bool reads_a_matrix_ = false;  // In the epilogue.
  double memory_cycles_ = 0;
};

// Finds the maps, and which way the tiles lie.
bool map_operands(KernelDraft& draft) {
  KernelDescription& kernel = draft.kernel;
  const ExprId left = kernel.exprs[kernel.product()].operands[0];
  if (const auto matrices = map_matrices(draft, left, Dim::kRow, Dim::kReduced)) {
    draft.maps = {matrices->map};
    kernel.tile.left = {matrices->fast};
  } else if (const auto windows = map_windows(draft, left)) {
    draft.maps = {windows->map};
    kernel.tile.left = {Dim::kReduced};
    kernel.pipeline.windows = windows->axes;
    kernel.pipeline.channels = {static_cast<std::int64_t>(windows->map.extents[0])};
  } else {
    return false;
  }
  for (const ExprId product : kernel.products()) {
    const auto right = map_matrices(draft, kernel.exprs[product].operands[1], Dim::kElement, Dim::kReduced);
    if (!right || (draft.maps.size() > 1 && right->fast != kernel.tile.right.dim)) return false;
    draft.maps.push_back(right->map);
    kernel.tile.right = {right->fast};
  }
  kernel.pipeline.maps = draft.maps.size();
  return true;
}

}  // namespace

int epilogue_cost(const KernelDescription& kernel) {
  std::vector<bool> is_needed(kernel.exprs.size());
  for (const Store& store : kernel.stores) is_needed[store.value] = true;
  int cost = 0;
  for (auto id = static_cast<ExprId>(kernel.exprs.size()); id-- > 0;) {
    const Expr& expr = kernel.exprs[id];
    if (!is_needed[id] || expr.kind == ExprKind::kProduct) continue;
    for (const ExprId operand : expr.operands) is_needed[operand] = true;
    if (expr.kind == ExprKind::kApply) cost += info(expr.op).cost;
    if (expr.kind == ExprKind::kMultiplyAdd || expr.kind == ExprKind::kRound || expr.kind == ExprKind::kLoad) ++cost;
  }
  return cost / static_cast<int>(kernel.products().size());
}

bool schedule_pipelined_matmul(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  if (!has_pipelines(device) || !is_half(draft.kernel.exprs[draft.kernel.product()].dtype)) return false;
  if (tile_count(draft, kBlockRows, 32) > kMostMapExtent) return false;
  KernelDraft mapped = draft;
  if (!map_operands(mapped)) return false;
  KernelDescription& kernel = mapped.kernel;
  kernel.vector = epilogue_vectors(mapped, device.target);
  const Tiler tiler(mapped, device);
  const std::vector<Tiling> candidates = tiler.candidates(splitting);
  if (candidates.empty()) return false;
  const Tiling tiling = take_variant(mapped, candidates);
  tiler.apply(tiling, kernel);
  mapped.depth_parts = tiling.parts;
  for (TensorMap& map : mapped.maps) map.lines = right_box(kernel.tile).lines() / kernel.threads.cluster;
  mapped.maps[0].lines = left_box(kernel.tile).lines();
  draft = std::move(mapped);
  return true;
}

}  // namespace sinter
