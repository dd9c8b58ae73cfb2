// The product of a quantized matrix and a few vectors, whose speed is set by the instructions spent on each weight.
#pragma once

#include <optional>

#include "fusers/kernels/draft.h"
#include "sinter/provider.h"

namespace sinter {

/// Whether the node is a dequantize that is yet to be computed, or a view of one.
bool is_quantized(const Auction& auction, NodeId id);

/// If the program is such a product, along the matrix's blocks: the same as a column reduction, each of whose points is
/// a block written out. Shifts are then constants, each word is loaded once, and a scale multiplies a sum of products.
/// `draft` is the program's.
std::optional<ScalarProgram> write_out_blocks(const ScalarProgram& program, const KernelDraft& draft,
                                              const DeviceProperties& device);

}  // namespace sinter
