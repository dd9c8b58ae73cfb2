// Choosing a kernel's schedule and its parameters.
#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <string>

#include "fusers/kernels/draft.h"
#include "sinter/cost_model.h"
#include "sinter/device.h"

namespace sinter {

constexpr std::int64_t ceil_divide(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_divide(a, multiple) * multiple; }
/// How many of `count` things, in steps of `step`, each workgroup takes if it is to have about `wanted`.
constexpr std::int64_t even_span(std::int64_t count, std::int64_t wanted, std::int64_t step) {
  return round_up(ceil_divide(count, ceil_divide(count, wanted)), step);
}

/// The most additions in a row into one accumulator, where a reduction can be split: rounding errors grow with it.
inline constexpr std::int64_t kLongestSerialSum = 4096;
/// The longest row whose columns a GPU's kernel sums as it goes: the running sums fit its registers.
inline constexpr int kLongestSummedRow = 8192;
/// Two f32 values of a row this long fit in a CPU's second-level cache.
inline constexpr int kLongestKeptRow = 1 << 17;

/// lavapipe ends a thread's loops, without an error, once they have taken 65,535 steps between them.
inline constexpr std::int64_t kMostSoftwareSteps = 60000;

/// Whether a reduction may be cut into parts along `Dim::kReduced`, which a second kernel then combines.
enum class Splitting : std::uint8_t { kForbidden, kAllowed };

/// Fills in the draft's schedule. A split reduction gets its number of parts as the extent of `Dim::kBatch`.
void schedule(KernelDraft& draft, const DeviceProperties& device, Splitting splitting);
/// Takes a candidate other than the usual. If there is none of this number it takes the usual, and returns false.
bool schedule_variant(KernelDraft& draft, const DeviceProperties& device, Splitting splitting, int variant);

/// For a scheduler: the draft's own among its candidates, of which the first is the usual.
template <typename Candidates>
auto take_variant(KernelDraft& draft, const Candidates& candidates) {
  draft.variant_count = static_cast<int>(std::size(candidates));
  return candidates[draft.variant];
}

// `schedule` for each kind of kernel and device.
void schedule_gpu_loop(KernelDraft& draft, const DeviceProperties& device);
void schedule_gpu_reduction(KernelDraft& draft, const DeviceProperties& device, Splitting splitting);
void schedule_gpu_matmul(KernelDraft& draft, const DeviceProperties& device, Splitting splitting);
void schedule_cpu_loop(KernelDraft& draft, const DeviceProperties& device);
void schedule_cpu_reduction(KernelDraft& draft, const DeviceProperties& device, Splitting splitting);
void schedule_cpu_matmul(KernelDraft& draft, const DeviceProperties& device);
// These two schedule chains too. Where they set `part_span`, the program is to go through `split_attention`.
void schedule_cpu_attention(KernelDraft& draft, const DeviceProperties& device, Splitting splitting);
void schedule_gpu_attention(KernelDraft& draft, const DeviceProperties& device, Splitting splitting);

/// Whether the kernel has a softmax and stores no statistics of it. Only such a one can be split.
bool is_plain_attention(const KernelDescription& kernel);
/// Why no schedule suits attention or a chain with so many scores on a grid of these extents, if none does.
std::optional<std::string> attention_misfit(const PerDim<std::int64_t>& extents, std::size_t scores,
                                            const DeviceProperties& device);
std::optional<std::string> gpu_attention_misfit(const PerDim<std::int64_t>& extents, std::size_t scores,
                                                const DeviceProperties& device);
/// The `Offer::efficiency` of an offer of attention, on a GPU.
double gpu_attention_efficiency(const Graph& graph, const Offer& offer, std::span<const NodeId> scores,
                                const CostModel& costs);

/// Whether a kernel that reduces `rows` rows of `length` elements can give each workgroup many of them in turn.
bool suits_rows_in_turn(std::int64_t rows, std::int64_t length, const DeviceProperties& device);
/// Whether such a kernel, on any device, can sum the columns too, and gains by it.
bool suits_column_sums(std::int64_t rows, std::int64_t length, const DeviceProperties& device);

/// The lanes of a CPU register of the type that `dtype` is computed in.
int register_lanes(DType dtype, const Target& target);
/// Whether rows this short are better gathered, a row to each lane of a CPU's vector.
bool leaves_lanes_idle(std::int64_t length, const Target& target);
/// Cuts `Dim::kReduced` into about `parts` parts, each a multiple of `step` long.
void split_reduced_dim(KernelDraft& draft, std::int64_t parts, std::int64_t step);
/// Into how many parts a scheduled matmul's depth should be cut; 1 for any other kernel.
std::int64_t matmul_parts(const KernelDraft& draft, const DeviceProperties& device);
/// The workgroups of a matmul with tiles of this size.
std::int64_t tile_count(const KernelDraft& draft, int rows, int columns);

}  // namespace sinter
