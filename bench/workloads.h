// The benchmark's workloads. peers/workloads.py gives the same inputs, and peers/torch_peer.py the same functions.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "bench/check.h"
#include "sinter/tensor.h"

namespace bench {

/// The workload that only moves memory, and so gives the floor of the others.
inline constexpr char kCopy[] = "copy";

/// Standard normal values times `scale`, plus `mean`; as i32, labels uniform in [0, scale).
struct Input {
  sinter::Shape shape;
  sinter::DType dtype = sinter::bf16;
  double scale = 1;
  double mean = 0;
};

using Record = std::function<Tensors(const Tensors& inputs)>;

/// Something to time, and the way to know that it is right.
struct Workload {
  std::string name;
  std::vector<Input> inputs;
  /// Records the ops, as a user would write them.
  Record record;
  /// Computes samples of every output on the host.
  std::function<void(Check& check)> verify;
  /// The arithmetic of its matrix products, where that is what bounds it.
  std::int64_t flops = 0;
  /// In place of `record`, for a workload whose calls hand on a state. It makes the first state and the function, which
  /// is compiled already, and prints the plan unless the stream is null.
  std::function<Record(const Tensors& inputs, std::ostream* explanation)> start = nullptr;
  /// What each call must read of the weights that `start` makes.
  std::int64_t own_bytes = 0;
};

/// `extent` times `factor`, rounded, and at least 1.
std::int64_t scaled(std::int64_t extent, double factor);

/// All the workloads, the copy first. `scale` multiplies their outer extents, and so roughly their work.
std::vector<Workload> workloads(double scale);

}  // namespace bench
