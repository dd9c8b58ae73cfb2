// Tracing: calling a function on stand-ins for its arguments, and keeping what it records as graphs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/submission.h"
#include "sinter/graph.h"
#include "sinter/tensor.h"

namespace sinter {

class DeviceContext;

/// What a function computes on one device. No node is held or dead, and no output is an input or comes twice.
struct TracedGraph {
  /// An argument, or else a complete tensor that the function captured or uploaded.
  struct Input {
    NodeId node = 0;
    std::size_t argument = 0;
    Tensor constant;
  };

  DeviceContext* device = nullptr;
  Graph graph;
  /// For each output, its position among the function's results.
  std::vector<std::size_t> results;

  /// By slot.
  std::vector<Input> inputs;
  std::vector<std::uint64_t> scalars;
  std::vector<IndexCheck> checks;
  /// The slots of the scalars that are the generator's seed, and of those to which its counter is to be added.
  std::vector<std::uint32_t> seeds;
  std::vector<std::uint32_t> counters;
};

/// All that a function does with its tensors. Arguments and results are numbered by their tensors.
struct TracedFunction {
  /// A result that no graph delivers.
  struct Alias {
    enum class Kind : std::uint8_t { kArgument, kEarlierResult, kConstant };

    std::size_t result = 0;
    Kind kind = Kind::kConstant;
    std::size_t source = 0;
    Tensor constant;
  };

  /// One for each device on which there is something to compute.
  std::vector<TracedGraph> graphs;
  std::vector<Alias> aliases;
  /// How far one call advances the generator.
  std::uint64_t draws = 0;
};

/// While it lives, this thread is tracing a function. Its stand-ins are scalars that have a `LazyValue::level`,
/// which spreads to whatever is recorded from them.
class Tracing {
 public:
  /// What a stand-in stands for.
  struct Role {
    enum class Kind : std::uint8_t { kArgument, kSeed, kCounter };

    Kind kind = Kind::kArgument;
    std::size_t argument = 0;
  };

  /// `transform` has static storage. With `location` it names the function in errors.
  Tracing(std::string_view transform, Location location);
  ~Tracing();
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;

  /// The innermost on this thread, or null.
  static Tracing* current();

  /// A tensor like `model` that stands for argument number `argument`. It is undefined if `model` is.
  Tensor stand_in(const Tensor& model, std::size_t argument);
  /// Counts a draw from the generator, and returns how many came before it.
  std::uint64_t count_draw() { return draws_++; }
  /// Makes two new scalars stand for the generator's words. `counter` holds what `count_draw` gave.
  void stand_in_for_generator(const Tensor& seed, const Tensor& counter);

  /// Turns the function's results into graphs, computing the pending values that it captured. Throws `kTracedValue` if
  /// a value of this trace is still held anywhere else, or if one of another trace was used.
  TracedFunction finish(std::vector<Tensor> results);

  /// The role of a traced source. Throws `kTracedValue` if it is another trace's.
  [[nodiscard]] Role role_of(const LazyValue& source) const;
  /// Throws an error that names the function.
  [[noreturn]] void fail(ErrorCode code, std::string_view problem) const;

 private:
  void add_stand_in(const Tensor& tensor, Role role);
  void check_for_escapes() const;

  Tracing* outer_;
  std::string_view transform_;
  Location location_;
  std::uint64_t draws_ = 0;
  std::vector<Tensor> stand_ins_;
  absl::flat_hash_map<const LazyValue*, Role> roles_;
};

}  // namespace sinter
