// The part of a compiled function that does not depend on its C++ types: signatures, and the cache of traces.
#include "sinter/compile.h"

#include <mutex>

#include "absl/strings/str_cat.h"
#include "runtime/assigned_device.h"
#include "runtime/lru_cache.h"
#include "runtime/provider_scope.h"
#include "sinter/settings.h"
#include "tensor/generator.h"
#include "tensor/lazy_value.h"
#include "tensor/replay.h"

namespace sinter::detail {

/// What a function does for one signature.
class Trace {
 public:
  Trace(TracedFunction function, std::shared_ptr<const void> tree)
      : aliases_(std::move(function.aliases)), draws_(function.draws), tree_(std::move(tree)) {
    for (TracedGraph& graph : function.graphs)
      replays_.emplace_back(std::move(graph), PlanOptions{.fuse = fusion_enabled()});
  }

  [[nodiscard]] const void* tree() const { return tree_.get(); }

  void prepare(Replay::Arguments arguments) const {
    // An argument that is returned as it is has a second handle during the run, so it is never overwritten.
    std::vector<ArgumentTensor> expected(arguments.begin(), arguments.end());
    for (const TracedFunction::Alias& alias : aliases_) {
      if (alias.kind == Kind::kArgument) expected[alias.source].moved = nullptr;
    }
    for (const Replay& replay : replays_) replay.prepare(expected);
  }

  void run(Replay::Arguments arguments, std::span<Tensor* const> results) const {
    for (const auto& [result, kind, source, constant] : aliases_) {
      if (kind != Kind::kEarlierResult)
        *results[result] = kind == Kind::kArgument ? *arguments[source].tensor : constant;
    }
    const random::State first_draw = draws_ == 0 ? random::State{} : generator.take(draws_);
    for (const Replay& replay : replays_) replay.run(arguments, first_draw, results);
    for (const TracedFunction::Alias& alias : aliases_) {
      if (alias.kind == Kind::kEarlierResult) *results[alias.result] = *results[alias.source];
    }
    for (const ArgumentTensor& argument : arguments) {
      if (argument.moved != nullptr) *argument.moved = {};
    }
  }

 private:
  using Kind = TracedFunction::Alias::Kind;

  std::vector<Replay> replays_;
  std::vector<TracedFunction::Alias> aliases_;
  std::uint64_t draws_;
  std::shared_ptr<const void> tree_;
};

/// The traces of one function, by signature.
class TraceCache {
 public:
  TraceCache(CompileOptions options, Location location) : options_(options), location_(location) {}

  std::shared_ptr<const Trace> get(ByteView signature, Replay::Arguments arguments, const TracedCall& call) {
    if (auto trace = traces_.find(signature)) return trace;
    const std::lock_guard lock(tracing_mutex_);
    if (auto trace = traces_.find(signature)) return trace;
    return traces_.insert(signature, make_trace(arguments, call), options_.cached_traces);
  }

 private:
  [[nodiscard]] std::shared_ptr<const Trace> make_trace(Replay::Arguments arguments, const TracedCall& call) const {
    Tracing tracing("compile", location_);
    std::vector<Tensor> stand_ins;
    for (const ArgumentTensor& argument : arguments)
      stand_ins.push_back(tracing.stand_in(*argument.tensor, stand_ins.size()));
    FlatResult result = call(stand_ins);
    return std::make_shared<Trace>(tracing.finish(std::move(result.tensors)), std::move(result.tree));
  }

  CompileOptions options_;
  Location location_;
  LruCache<const Trace> traces_;
  /// The function runs on one thread at a time, which holds up no replay. It may call `prepare` on itself.
  std::recursive_mutex tracing_mutex_;
};

namespace {

// Room for a few arguments without an allocation.
using Signature = absl::InlinedVector<std::uint64_t, 64>;

// All that may change what the function records, besides its captures.
Signature signature_of(const FlatArguments& arguments) {
  const auto [strict] = current_numerics();  // A new option fails to compile here until it is part of the signature.
  Signature words = {reinterpret_cast<std::uintptr_t>(arguments.types), assigned_device.load(std::memory_order_relaxed),
                     strict, fusion_enabled(), arguments.structure.size()};
  words.insert(words.end(), arguments.structure.begin(), arguments.structure.end());
  std::size_t count = arguments.tensors.size();
  for (const ArgumentTensor& argument : arguments.tensors) {
    if (argument.tensor->defined()) count += LazyValue::of(*argument.tensor).shape.size();
  }
  words.resize(words.size() + count);
  std::uint64_t* next = words.end() - count;
  for (const ArgumentTensor& argument : arguments.tensors) {
    if (!argument.tensor->defined()) {
      *next++ = 0;
      continue;
    }
    const LazyValue& value = LazyValue::of(*argument.tensor);
    const auto dtype = static_cast<std::uint64_t>(value.dtype);
    *next++ = value.shape.size() << 48 | dtype << 40 | device_number(value.device.device());
    for (const std::int64_t extent : value.shape) *next++ = static_cast<std::uint64_t>(extent);
  }
  return words;
}

}  // namespace

std::shared_ptr<TraceCache> make_trace_cache(CompileOptions options, Location location) {
  if (options.cached_traces < 1) {
    throw Error(ErrorCode::kInvalidArgument,
                absl::StrCat("compile: cached_traces is ", options.cached_traces, ", and must be at least 1; at ",
                             location.file_name(), ":", location.line()));
  }
  return std::make_shared<TraceCache>(options, location);
}

FoundTrace find_or_trace(TraceCache& cache, const FlatArguments& arguments, const TracedCall& call) {
  ProviderScope::check_outside();
  const Signature signature = signature_of(arguments);
  std::shared_ptr<const Trace> trace = cache.get(std::as_bytes(std::span(signature)), arguments.tensors, call);
  const void* tree = trace->tree();
  return {std::move(trace), tree};
}

void prepare_trace(const Trace& trace, std::span<const ArgumentTensor> arguments) { trace.prepare(arguments); }

void run_trace(const Trace& trace, std::span<const ArgumentTensor> arguments, std::span<Tensor* const> results) {
  trace.run(arguments, results);
}

bool is_tracing() { return Tracing::current() != nullptr; }

}  // namespace sinter::detail
