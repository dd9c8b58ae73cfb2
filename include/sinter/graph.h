// The SSA graph, as passes and providers see it.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <vector>

#include "sinter/dtype.h"
#include "sinter/error.h"
#include "sinter/export.h"
#include "sinter/op.h"
#include "sinter/shape.h"

namespace sinter {

/// A node's position in its graph, and the name of the one value that it defines.
using NodeId = std::uint32_t;

/// The op's parameters; `ops.def` lists them.
using Attributes = SmallVector<std::int64_t, 6>;

/// A signed index map. The element at `coordinates` of a view is the element of its operand whose row-major position is
/// `offset + coordinates · strides`. Reshapes, permutations, broadcasts, slices and flips are all of this form.
struct View {
  Shape shape;
  Strides strides;
  std::int64_t offset = 0;
};

/// One op and its result. No node has zero elements: empty tensors never reach a graph.
struct Node {
  Op op = Op::kInput;
  DType dtype = f32;
  Shape shape;
  SmallVector<NodeId, 3> operands;
  Attributes attributes;

  /// Recorded in strict mode: the result is rounded and nothing is contracted into it.
  bool strict = false;
  /// Something outside this graph refers to the value, and may ask for it later.
  bool held = false;
  /// An input whose buffer nothing else refers to, so that the plan may overwrite it.
  bool dead = false;
  /// Every kernel that computes the value must round it to its dtype, and may not contract it into its user.
  /// Known once the segments are chosen: `Fuser::build` can rely on it, and `Fuser::bid` cannot.
  bool rounded = false;
  /// A view that is a `LayoutOffer`'s copy: it is demanded, and its users should read it from memory.
  bool copy = false;
  /// Above 0, the op repeats an earlier one for a backward pass, so that the earlier result need not stay in memory. It
  /// is not merged with that op, belongs in a kernel with its own users, and runs as late as it can.
  std::uint8_t repetition = 0;

  /// The composition that the op is part of, such as "softmax"; empty if none. It points to static storage.
  std::string_view tag;
  Location location;

  [[nodiscard]] OpClass op_class() const { return info(op).op_class; }
  [[nodiscard]] std::int64_t elements() const { return element_count(shape); }
  [[nodiscard]] std::int64_t bytes() const { return elements() * item_size(dtype); }

  /// Of an input, a scalar, a take or a scatter: its number among the graph's buffers, scalars or index checks.
  [[nodiscard]] std::uint32_t slot() const { return static_cast<std::uint32_t>(attributes.back()); }
  /// Of a constant: the value as it is stored, in the low bytes. A scalar's value travels the same way.
  [[nodiscard]] std::uint64_t bits() const { return static_cast<std::uint64_t>(attributes[0]); }
  /// Of a concat, a take, or an op along an axis.
  [[nodiscard]] int axis() const { return static_cast<int>(attributes[0]); }
  /// Of a reduction: whether it runs over this axis of its operand.
  [[nodiscard]] bool reduces(int axis) const { return ((attributes[0] >> axis) & 1) != 0; }
  /// Of a view.
  [[nodiscard]] View view() const { return {shape, Strides(attributes.begin() + 1, attributes.end()), attributes[0]}; }
};

/// Nodes in an order in which operands come first, and the values that were asked for.
struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> outputs;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  Node& operator[](NodeId id) { return nodes[id]; }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  /// The node that defines operand `index` of `node`.
  [[nodiscard]] const Node& operand(const Node& node, int index = 0) const { return nodes[node.operands[index]]; }
};

/// Throws `kInternal`, naming the node and the rule, unless the graph is well formed.
SINTER_API void verify(const Graph& graph);
/// Prints one line per node.
SINTER_API std::ostream& operator<<(std::ostream& out, const Graph& graph);

}  // namespace sinter
