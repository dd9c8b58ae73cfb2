// Deciding where values are rounded, so that every reader of a value sees the same bits.
#pragma once

#include <span>

#include "sinter/graph.h"

namespace sinter {

/// Sets `Node::rounded`, given the nodes that some step stores. A value is rounded if
/// - it is strict, held or stored, or an earlier run rounded it;
/// - it is f16 or bf16, and a cast, a comparison, an argmax or argmin, a matmul or a strict op reads it;
/// - it is f16 or bf16, has more than one use, and a rounded value is selected from it, or `x - max(x)` could be
///   far above 0; or
/// - it is a float product with more than one use, since only some of its users could contract it.
///
/// Views, concats and takes change no bits, so what is done to their results counts for their sources.
void mark_rounded(Graph& graph, std::span<const NodeId> stored);

}  // namespace sinter
