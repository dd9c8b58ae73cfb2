// What a compiled function or a saved program does for one signature.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tensor/replay.h"

namespace sinter::detail {

/// It may be used from any thread.
class Trace {
 public:
  /// `tree` is as in `FlatResult`. `saved_plans` is empty, or has for each graph what `Replay` takes.
  Trace(TracedFunction function, PlanOptions options, std::shared_ptr<const void> tree,
        std::vector<std::vector<Replay::Variant>> saved_plans = {});

  /// As those of `Replay`, for the whole function.
  void prepare(Replay::Arguments arguments) const;
  void run(Replay::Arguments arguments, std::span<Tensor* const> results) const;

  [[nodiscard]] const void* tree() const { return tree_.get(); }
  [[nodiscard]] PlanOptions options() const { return options_; }
  /// These are as in `TracedFunction`.
  [[nodiscard]] const std::vector<Replay>& replays() const { return replays_; }
  [[nodiscard]] const std::vector<TracedFunction::Alias>& aliases() const { return aliases_; }
  [[nodiscard]] std::uint64_t draws() const { return draws_; }

 private:
  std::vector<Replay> replays_;
  std::vector<TracedFunction::Alias> aliases_;
  std::uint64_t draws_;
  PlanOptions options_;
  std::shared_ptr<const void> tree_;
};

}  // namespace sinter::detail
