// How ops add nodes to the lazy graph. The callers have checked their arguments, and these functions do not.
//
// The first call of any of them starts the execution service. A result with no elements is never recorded: it is
// complete at once. So no operand of a result that has elements may be empty.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "sinter/graph.h"
#include "sinter/operation.h"
#include "sinter/tensor.h"

namespace sinter {

class Buffer;

/// Where an op came from. `tag` and `repetition` are as in `Node`.
struct Origin {
  Location location;
  std::string_view tag;
  std::uint8_t repetition = 0;
};

/// Records an op on its operands' device, moving from `operands`. The attributes leave out a check slot.
Tensor record(Op op, DType dtype, Shape shape, std::span<Tensor> operands, Attributes attributes, const Origin& origin);

/// The same, but it never evaluates the result, however much is pending.
Tensor record_unbudgeted(Op op, DType dtype, Shape shape, std::span<Tensor> operands, Attributes attributes,
                         const Origin& origin);

/// Records a scalar or a constant that has the value `bits`, or an iota.
Tensor record_source(Op op, DType dtype, Shape shape, std::uint64_t bits, Device device, const Origin& origin);

/// Copies dense row-major data to the device.
Tensor upload(ByteView data, DType dtype, Shape shape, Device device);

/// A dense row-major tensor, not empty, over a borrowed buffer.
Tensor wrap(std::shared_ptr<Buffer> buffer, DType dtype, Shape shape, Device device);

/// A graph with what it takes to evaluate it on the host.
struct GraphSnapshot {
  Graph graph;
  /// By slot.
  std::vector<Bytes> inputs;
  std::vector<std::uint64_t> scalars;
};

/// The pending graph of `outputs`, none of them empty, before any pass, with named ops decomposed and inputs
/// downloaded. It computes nothing. `graph.outputs` matches `outputs` one to one.
GraphSnapshot snapshot(std::span<const Tensor> outputs);

}  // namespace sinter
