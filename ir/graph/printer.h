// The graph as text.
#pragma once

#include <string>

#include "sinter/graph.h"

namespace sinter {

/// The node's dtype and shape, as "f32(2, 3)".
std::string type_text(const Node& node);

/// The node's definition, as "%2: f32(2, 3) = add %0, %1". The node need not be well formed.
std::string definition_text(const Graph& graph, NodeId id);

}  // namespace sinter
