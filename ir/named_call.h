// What the nodes of a named op's call say of it. Saved programs hold this encoding, so it must stay readable.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "ir/archive.h"
#include "sinter/call.h"
#include "sinter/graph.h"

namespace sinter {

/// All of a call but its inputs. Each of its `kCall` nodes has the whole of it, since any of them may be unused.
struct NamedCall {
  std::string op;
  OpAttributes attributes;
  /// Empty if the op has one output, and no name for it.
  std::vector<std::string> output_names;
  std::vector<TensorType> outputs;
};

/// The attributes of the node for one output: its number, the length of the rest in bytes, and those bytes.
Attributes call_attributes(const NamedCall& call, std::size_t output);
/// Undoes that for a `kCall` node. Throws `kBadFile` unless they are whole, and the node has the type that they say.
NamedCall named_call(const Node& node);
/// Of a `kCall` node: which output it is.
inline std::size_t output_number(const Node& node) { return static_cast<std::size_t>(node.attributes[0]); }
/// Whether two nodes are outputs of one call.
bool same_call(const Node& a, const Node& b);

void write_attributes(ArchiveWriter& write, const OpAttributes& attributes);
OpAttributes read_attributes(ArchiveReader& read);

}  // namespace sinter
