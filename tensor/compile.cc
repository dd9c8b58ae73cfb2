// The part of a compiled function that does not depend on its C++ types: signatures, and the cache of traces.
#include "sinter/compile.h"

#include <mutex>

#include "absl/strings/str_cat.h"
#include "runtime/hot_settings.h"
#include "runtime/lru_cache.h"
#include "runtime/provider_scope.h"
#include "sinter/settings.h"
#include "tensor/lazy_value.h"
#include "tensor/planning.h"
#include "tensor/tape.h"
#include "tensor/trace.h"

namespace sinter::detail {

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
    return std::make_shared<Trace>(tracing.finish(std::move(result.tensors)), current_options(),
                                   std::move(result.tree));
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
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("compile: cached_traces is ", options.cached_traces,
                                                          ", and must be at least 1", at_location(location)));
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

bool is_tracing() { return Tracing::current() != nullptr || is_taping(); }

}  // namespace sinter::detail

namespace sinter {

Traced::Traced(std::shared_ptr<const detail::Trace> trace, std::span<const detail::ArgumentTensor> arguments)
    : trace_(std::move(trace)) {
  for (const auto& [tensor, moved] : arguments) {
    Argument& argument = arguments_.emplace_back();
    if (tensor->defined()) argument = {{tensor->dtype(), tensor->shape()}, tensor->device(), true, moved != nullptr};
  }
}

}  // namespace sinter
