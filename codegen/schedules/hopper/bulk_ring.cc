#include "codegen/schedules/hopper/bulk_ring.h"

namespace sinter::codegen {

void BulkRing::make_barriers() const {
  for (int i = 0; i < layout_.stages; ++i) {
    const Val step = hopper_.gpu().constant(Type::kU32, i);
    hopper_.make_barrier(full(step), 1);
    hopper_.make_barrier(empty(step), layout_.readers * layout_.cluster);
  }
}

BulkRing::Filling BulkRing::claim(const Val& step) const {
  hopper_.await_phase(empty(step), parity(step) ^ 1);
  hopper_.arrive_expecting(full(step), layout_.stage_bytes);
  return {offset(step), full(step)};
}

Val BulkRing::await(const Val& step) const {
  hopper_.await_phase(full(step), parity(step));
  return offset(step);
}

// A warp's first threads each tell one workgroup of the cluster.
void BulkRing::release(const Val& step, const Val& condition) const {
  CudaBuilder& gpu = hopper_.gpu();
  const Val in_warp = gpu.thread() % gpu.target().subgroup_size;
  hopper_.arrive(empty(step), restrict(condition, in_warp < layout_.cluster),
                 layout_.cluster > 1 ? in_warp % layout_.cluster : Val());
}

int block_bytes(const BoxedTile& tile) {
  return tile.along_depth ? kBlockRows * TensorMap::kLineBytes : tile.panel_bytes();
}

SwizzledMatrix matrix_at(const BoxedTile& tile, const Val& offset, int outer, int step) {
  const int in_depth = tile.along_depth ? (step / TensorMap::kLineElements * tile.panel_bytes()) +
                                              (step % TensorMap::kLineElements * TensorMap::kItemBytes)
                                        : step * TensorMap::kLineBytes;
  return {offset, (outer / kBlockRows * block_bytes(tile)) + in_depth, tile.panel_bytes(), tile.along_depth};
}

BulkMatrix::BulkMatrix(const Hopper& hopper, const Frame& frame, const Val& batch, ExprId operand, int map,
                       BoxedTile tile)
    : hopper_(hopper), map_(map), tile_(tile) {
  const KernelDescription& kernel = frame.kernel();
  const LaneAnalysis analysis(kernel.exprs, {});
  const Point grid_origin(frame, analysis);
  const ExprId index = kernel.exprs[before_widening(kernel, operand)].operands[0];
  start_ = word(grid_origin.at(Dim::kBatch, batch)[index] / TensorMap::kAlignment);
}

void BulkMatrix::copy(const Val& outer, const Val& depth, const BulkRing::Filling& to, int cluster) const {
  const Val first_line = hopper_.gpu().workgroup() % cluster * (tile_.lines() / cluster);
  const Val fast = word(tile_.along_depth ? depth : outer);
  const Val slow = word(tile_.along_depth ? outer : depth) + first_line;
  for (int panel = 0; panel < tile_.panels(); ++panel) {
    hopper_.copy({.map = map_,
                  .coordinates = {fast + (panel * TensorMap::kLineElements), slow, start_},
                  .destination = to.offset + (first_line * TensorMap::kLineBytes) + (panel * tile_.panel_bytes()),
                  .barrier = to.barrier,
                  .receivers = cluster});
  }
}

void start_pipeline(const Hopper& hopper, const KernelDescription& kernel,
                    std::initializer_list<const BulkRing*> rings) {
  CudaBuilder& gpu = hopper.gpu();
  gpu.when(gpu.thread() == 0, [&] {
    for (int map = 0; std::cmp_less(map, kernel.pipeline.maps); ++map) hopper.prefetch_map(map);
    for (const BulkRing* ring : rings) ring->make_barriers();
    hopper.publish_barriers();
  });
  gpu.barrier();
  if (kernel.threads.cluster > 1) {
    gpu.join_cluster(kernel.threads.cluster);
    gpu.await_cluster();
  }
  gpu.follow_previous_kernel();
}

void split_roles(const Hopper& hopper, const KernelDescription& kernel, const std::function<void()>& produce,
                 const std::function<void(const Val& warp)>& consume) {
  CudaBuilder& gpu = hopper.gpu();
  const int consuming_warps = kernel.pipeline.consumers * kWarpgroupWarps;
  gpu.limit_registers(1);
  const Val warp = hopper.uniform(gpu.thread() / gpu.target().subgroup_size);
  const auto producer = [&] {
    gpu.when(hopper.is_elected(), produce);
    return Vals{};
  };
  const auto consumer = [&] {
    consume(warp);
    return Vals{};
  };
  gpu.either(warp == consuming_warps, {}, producer, consumer);
  // No workgroup may end while another can still reach its shared memory.
  if (kernel.threads.cluster > 1) gpu.cluster_barrier();
}

}  // namespace sinter::codegen
