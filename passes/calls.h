// Choosing, for each call of a named op, between its decomposition and a registered kernel.
#pragma once

#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "fusers/registered/matching.h"
#include "passes/rewrite.h"
#include "sinter/explanation.h"

namespace sinter {

/// Redirects the users of each `kEither` to its call if `takes_kernel` says so of it, and else to its decomposition,
/// and removes what is then unused.
Renaming settle_calls(Graph& graph, absl::FunctionRef<bool(NodeId)> takes_kernel);

/// The way that calls which are alike go, if they can go both ways.
struct CallChoice {
  /// Their op, attributes and types.
  Bytes signature;
  bool takes_kernel = false;
  /// As in `ExplainedCall`.
  std::string op;
  Location location;
  int calls = 0;
};

/// Does that and then optimizes the graph. A kernel is taken unless the whole graph is then slower by `seconds_of`. So
/// a kernel must also make up for the fusion with its neighbours that it prevents. Calls that are alike go the same
/// way, which is the one in `ruled` if their signature is there. They are added to `choices`. `log` may be null.
Renaming choose_calls(Graph& graph, const Matcher& matcher, absl::FunctionRef<double(const Graph&)> seconds_of,
                      const std::map<Bytes, bool>& ruled, std::vector<CallChoice>& choices,
                      std::vector<ExplainedCall>* log);

}  // namespace sinter
