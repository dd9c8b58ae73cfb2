// Attention with too few queries to fill a device: the keys are cut into parts, each part leaves its maximum, its total
// and its own result in scratch, and a second kernel combines them.
#pragma once

#include <cstdint>

#include "fusers/kernels/draft.h"
#include "fusers/kernels/lowering/scalar_program.h"

namespace sinter {

/// Sets the `part_span` of a scheduled draft, if that brings it nearer to `wanted_groups` workgroups, with parts of
/// `least_keys` or more.
void choose_key_parts(KernelDraft& draft, std::int64_t wanted_groups, std::int64_t least_keys);

struct SplitAttention {
  /// It is not scheduled. Matrix `b` of its batch is part `b % parts` of matrix `b / parts`, and has the keys of that
  /// `part_span`. Two of its stores are of a `kReduce` each: the maximum of a row's logits, and the total of its terms.
  KernelDraft partial;
  ScalarProgram combining;
};

SplitAttention split_attention(const ScalarProgram& program, std::int64_t part_span);

}  // namespace sinter
