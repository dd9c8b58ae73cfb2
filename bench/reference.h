// What each workload should compute, worked out on the host for a sample of its outputs.
#pragma once

#include <cstdint>

#include "bench/check.h"

namespace bench::reference {

/// The groups of channels that `group_norm_silu` normalises.
inline constexpr std::int64_t kGroups = 32;

/// The softmax of a row.
Values probabilities(const Values& x);

void copy(Check& check);
void bias_gelu(Check& check);
void swiglu(Check& check);
void rope(Check& check);
void adamw(Check& check);
void transpose_add(Check& check);
void many_small(Check& check);
void mse(Check& check);
void column_dot(Check& check);
void softmax(Check& check);
void layer_norm(Check& check);
void add_rms_norm(Check& check);
void layer_norm_grad(Check& check);
void cross_entropy_grad(Check& check);
void group_norm_silu(Check& check);
void matmul(Check& check);
void linear_gelu(Check& check);
void gated_mlp(Check& check);
void norm_gemv(Check& check);
void attention(Check& check);
void attention_decode(Check& check);

}  // namespace bench::reference
