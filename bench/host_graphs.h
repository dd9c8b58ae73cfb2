// The kinds of graph on which the host's own work is timed. Their tensors are tiny, so that a device keeps up.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "sinter/tensor.h"

namespace bench {

/// The batch size, where no other is being tried.
inline constexpr std::int64_t kBatch = 2;

/// Records a number of like blocks on inputs that are stored already, and gives what is to be evaluated.
using Blocks = std::function<std::vector<sinter::Tensor>(std::int64_t count)>;

struct GraphKind {
  const char* name;
  /// Uploads the inputs for a batch size. It needs no kernel.
  Blocks (*prepare)(std::int64_t batch);
};

std::vector<GraphKind> graph_kinds();

/// A stored f32 tensor, made without a kernel.
sinter::Tensor uploaded(const sinter::Shape& shape);

}  // namespace bench
