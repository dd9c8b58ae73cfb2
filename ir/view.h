// Reasoning about views as index maps.
#pragma once

#include <optional>

#include "sinter/graph.h"

namespace sinter {

/// The attributes of a view node.
Attributes view_attributes(const View& view);

/// The same map with the fewest axes: none of extent 1, and no two neighbours that step as one.
View coalesce(const View& view);

/// Whether the view reads each of its operand's `elements` in order, so that it only changes the shape.
bool is_reshape(const View& view, std::int64_t elements);

/// The view that undoes `view`, if that only reorders the axes of an operand of `elements` elements.
std::optional<View> invert(const View& view, std::int64_t elements);

/// The one view that does what `outer` does to the result of `inner`, if there is one that this can find.
std::optional<View> compose(const View& outer, const View& inner);

/// Whether the node is a view that leaves each element of its operand at its row-major position.
inline bool only_reshapes(const Graph& graph, const Node& node) {
  return node.op == Op::kView && is_reshape(node.view(), graph.operand(node).elements());
}

}  // namespace sinter
