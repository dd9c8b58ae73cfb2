// What the built-in providers are made of, for any provider to use: growing a segment, and generating its kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "sinter/export.h"
#include "sinter/provider.h"

namespace sinter {

/// How far `grow_segment` follows the result of a reduction.
enum class AfterReduction : std::uint8_t {
  kStayReduced,    ///< Only into ops that have one element per result.
  kBroadcastBack,  ///< Also back across the reduced axes, and from there into further reductions.
};

/// The largest segment around the open node `anchor` that `generate_kernels` can compile. A reduction, a matmul or an
/// op along an axis at the anchor is its core. With any other anchor it holds only elementwise ops and data movement.
SINTER_API Offer grow_segment(const Auction& auction, NodeId anchor,
                              AfterReduction after_reduction = AfterReduction::kStayReduced);

/// If the open node `anchor` is the last op of matmul, elementwise ops, softmax, matmul: the segment that computes them
/// all without storing the scores, or the reason why there is none. Otherwise `Pass`.
SINTER_API Bid grow_attention(const Auction& auction, NodeId anchor);

/// Compiles a segment into generated kernels. It can be any single op with the views and fills that it reads, or what
/// the two functions above give. Throws `kUnsupported` for a segment that fits no schedule.
SINTER_API std::unique_ptr<Operation> generate_kernels(const Graph& graph, const Segment& segment,
                                                       const DeviceProperties& device);

/// `Fuser::build_variant` for such a segment: the same with other tiles or threads, or null past the last. Variant 0 is
/// what `generate_kernels` gives. Throws `kInvalidArgument` for a negative one.
SINTER_API std::unique_ptr<Operation> generate_variant(const Graph& graph, const Segment& segment,
                                                       const DeviceProperties& device, int variant);

/// `Fuser::packing_key` for an operation made by `generate_kernels`. On a GPU, small loops and reductions have equal
/// keys if they differ only in their buffers, scalars and sizes.
SINTER_API Bytes kernels_packing_key(const Operation& operation, const DeviceProperties& device);

/// `Fuser::pack` for such operations. Throws `kInvalidArgument` unless they have one key and `whole` covers them.
SINTER_API std::unique_ptr<Operation> pack_kernels(const Segment& whole, std::span<const PackMember> members,
                                                   const DeviceProperties& device);

/// Restores an operation made by `generate_kernels` or `pack_kernels`.
SINTER_API std::unique_ptr<Operation> restore_kernels(ByteView state);

}  // namespace sinter
