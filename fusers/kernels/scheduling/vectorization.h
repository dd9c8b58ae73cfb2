// Choosing the direction and the width of a kernel's vectors from the way that it touches memory.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <span>
#include <vector>

#include "fusers/kernels/draft.h"
#include "sinter/device.h"

namespace sinter {

/// A load or a store.
struct Access {
  ExprId index = 0;
  DType dtype = f32;
  /// The size of the whole buffer.
  std::int64_t bytes = 0;
  bool is_store = false;
};

/// The loads behind `roots`, not looking into a matmul's operands.
std::vector<Access> loads_of(const KernelDraft& draft, std::span<const ExprId> roots);
/// The stores, and the loads behind them.
std::vector<Access> accesses_of(const KernelDraft& draft);

/// The strides of the axes that the indices of a flat loop tell apart, and its number of elements.
std::set<std::int64_t> axis_strides(const KernelDraft& draft);

/// The one of `dims` along which the most bytes are contiguous; the first, in a tie. A dimension of extent 1 is chosen
/// only if all are.
Dim contiguous_dim(const KernelDraft& draft, std::span<const Access> accesses, std::initializer_list<Dim> dims);

/// The power of two, up to `most`, at which vectors along `dim` make the accesses cheapest.
Vectorization vectorize(const KernelDraft& draft, std::span<const Access> accesses, Dim dim, int most,
                        const Target& target);

/// For a GPU's rows: peeled vectors of `lanes`, if some anchor makes them cheaper than `plain` ones, which it returns
/// otherwise.
Vectorization peel_if_cheaper(const KernelDraft& draft, std::span<const Access> accesses, Vectorization plain,
                              int lanes, const Target& target);

/// Whether GPU vectors of `lanes` along `Dim::kElement` make each access to a large buffer a single, aligned one.
bool has_plain_vectors(const KernelDraft& draft, std::span<const Access> accesses, int lanes);

/// The most lanes with which a GPU thread moves at most one machine vector of each large buffer.
int widest_gpu_lanes(std::span<const Access> accesses, const Target& target);

}  // namespace sinter
