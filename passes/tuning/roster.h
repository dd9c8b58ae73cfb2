// The steps of one way to run a graph, sorted into kinds that take the same time.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "passes/planner.h"
#include "passes/tuning/trial.h"

namespace sinter {

/// Steps that have one provider, and the same ops on the same types.
struct StepKind {
  Bytes key;
  std::vector<const Winner*> steps;

  [[nodiscard]] const Winner& first() const { return *steps.front(); }
};

class Roster {
 public:
  /// It leaves out the copies that run once, and the steps whose first output is among `ignored`.
  explicit Roster(std::unique_ptr<Outline> outline, const std::set<NodeId>& ignored = {});

  [[nodiscard]] const Outline& outline() const { return *outline_; }
  /// Those that the cost model expects to take longest in all come first.
  [[nodiscard]] const std::vector<StepKind>& kinds() const { return kinds_; }
  /// How many steps have this key.
  [[nodiscard]] int count(const Bytes& key) const;

  /// One build of a kind's step, or nothing if its fuser has none of this number. Throws if it cannot be built.
  [[nodiscard]] std::optional<Trial> trial(const StepKind& kind, int variant) const;
  /// A contest about the kind that has no candidates yet.
  [[nodiscard]] ExplainedContest describe(const StepKind& kind) const;

 private:
  std::unique_ptr<Outline> outline_;
  std::vector<std::int64_t> bounds_;
  std::vector<StepKind> kinds_;
  std::map<Bytes, int> counts_;
};

}  // namespace sinter
