// What the choices of all GPU schedules are sized by.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>

#include "fusers/kernels/scheduling/vectorization.h"

namespace sinter {

/// The most vectors that a thread has in flight in a loop.
inline constexpr int kMostUnroll = 4;

/// `wanted`, a power of two, unless the device's workgroups are smaller.
inline int threads_within(const DeviceProperties& device, int wanted) {
  return std::min(wanted, static_cast<int>(std::bit_floor<unsigned>(device.max_workgroup_size)));
}

/// Large enough to fill a multiprocessor with a few workgroups, and small enough to leave registers to each thread.
inline int workgroup_size(const DeviceProperties& device) { return threads_within(device, 256); }

/// With fewer workgroups than this, a kernel gives each thread less, or splits its reduction.
inline std::int64_t enough_groups(const DeviceProperties& device) { return std::int64_t{16} * device.compute_units; }

/// The least power of two that is `wanted` or more, within the limits.
inline int threads_for(std::int64_t wanted, int least, int most) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(wanted, least, most)));
}

/// Whether unrolling the program would cost more in registers and compile time than it gains.
inline bool is_long_program(const KernelDraft& draft) {
  constexpr std::size_t kMostExprs = 96;
  return draft.kernel.exprs.size() > kMostExprs;
}

/// The vectors that a thread should have in flight to cover the latency of memory.
int unroll_for(const KernelDraft& draft, std::span<const Access> accesses);

/// Vectors that divide the extent, so that none is partly outside it.
inline Vectorization whole_vectors(const KernelDraft& draft, std::span<const Access> accesses, Dim dim, int most,
                                   const Target& target) {
  return vectorize(draft, accesses, dim, static_cast<int>(std::gcd<std::int64_t>(most, draft.extent(dim))), target);
}

/// The vectors in which a matmul's results are finished and stored.
inline Vectorization epilogue_vectors(const KernelDraft& draft, const Target& target) {
  const std::vector<Access> accesses = accesses_of(draft);
  return whole_vectors(draft, accesses, contiguous_dim(draft, accesses, {Dim::kElement, Dim::kRow}),
                       widest_gpu_lanes(accesses, target), target);
}

}  // namespace sinter
