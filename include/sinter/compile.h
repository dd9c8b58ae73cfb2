// Compiled functions: traced once for each signature, and from then on replayed without recording or planning.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "sinter/call.h"
#include "sinter/error.h"
#include "sinter/export.h"
#include "sinter/flat_tree.h"
#include "sinter/small_vector.h"
#include "sinter/tensor.h"
#include "sinter/tree.h"

namespace sinter {

/// The options of `compile`.
struct CompileOptions {
  /// How many signatures are remembered, at least 1. The one that has gone unused the longest makes room for a new one.
  std::int64_t cached_traces = 256;
};

namespace detail {

class Trace;
class TraceCache;

// One tensor among a call's arguments.
struct ArgumentTensor {
  const Tensor* tensor;
  // The same, if it was moved in.
  Tensor* moved;
};

// A call's arguments with their types erased.
struct FlatArguments {
  template <typename Argument>
  void add(Argument&& argument) {
    auto on_tensor = [this]<typename T>(T& tensor) {
      if constexpr (std::is_reference_v<Argument> || std::is_const_v<T>) {
        tensors.push_back({&tensor, nullptr});
      } else {
        tensors.push_back({&tensor, &tensor});
      }
    };
    auto on_number = [this](auto number) { structure.push_back(detail::bits_of(number)); };
    detail::walk_tree(argument, on_tensor, on_number);
  }

  // Stands for the arguments' C++ types.
  const void* types = nullptr;
  SmallVector<ArgumentTensor, 8> tensors;
  // The containers' sizes and the plain values.
  SmallVector<std::uint64_t, 8> structure;
};

// What a function returned: its tensors, and the tree that they were moved out of.
struct FlatResult {
  std::vector<Tensor> tensors;
  std::shared_ptr<const void> tree;
};

// Calls the function with these tensors in the places of its arguments' own, moving from them.
using TracedCall = std::function<FlatResult(std::span<Tensor>)>;

struct FoundTrace {
  std::shared_ptr<const Trace> trace;
  // As in `FlatResult`. The trace owns it.
  const void* tree;
};

SINTER_API std::shared_ptr<TraceCache> make_trace_cache(CompileOptions options, Location location);
SINTER_API FoundTrace find_or_trace(TraceCache& cache, const FlatArguments& arguments, const TracedCall& call);
SINTER_API void prepare_trace(const Trace& trace, std::span<const ArgumentTensor> arguments);
SINTER_API void run_trace(const Trace& trace, std::span<const ArgumentTensor> arguments,
                          std::span<Tensor* const> results);
SINTER_API bool is_tracing();

template <typename Function, typename... Arguments>
using ResultOf = std::remove_cvref_t<std::invoke_result_t<const Function&, std::remove_cvref_t<Arguments>...>>;

template <typename Function, typename... Arguments>
concept TreeFunction = (Tree<std::remove_cvref_t<Arguments>> && ...) && Tree<ResultOf<Function, Arguments...>>;

}  // namespace detail

/// What a compiled function does for one signature, to be given to `save_program`. It keeps the captures alive.
class SINTER_API Traced {
 public:
  /// One tensor among the arguments.
  struct Argument {
    TensorType type;
    Device device;
    bool defined = false;
    bool moved = false;
  };

  /// `Compiled::trace` makes it.
  Traced(std::shared_ptr<const detail::Trace> trace, std::span<const detail::ArgumentTensor> arguments);
  /// Moving copies too, so that none is ever empty.
  Traced(const Traced&) = default;
  Traced& operator=(const Traced&) = default;
  ~Traced() = default;

  /// In the order of `for_each_tensor`.
  [[nodiscard]] const std::vector<Argument>& arguments() const { return arguments_; }
  /// For Sinter's own use.
  [[nodiscard]] const detail::Trace* trace() const { return trace_.get(); }

 private:
  std::shared_ptr<const detail::Trace> trace_;
  std::vector<Argument> arguments_;
};

/// What `compile` returns. Copies share their traces, and may be called from any number of threads at once.
template <typename Function>
class Compiled {
 public:
  /// As `compile`.
  explicit Compiled(Function function, CompileOptions options = {}, Location location = Location::current())
      : function_(std::make_shared<const Function>(std::move(function))),
        traces_(detail::make_trace_cache(options, location)) {}
  /// Moving copies too, so that none is ever empty.
  Compiled(const Compiled&) = default;
  Compiled& operator=(const Compiled&) = default;
  ~Compiled() = default;

  /// Starts the function's work for these arguments, as `eval` does, and returns its result. The arguments and the
  /// result are trees. The tensors of an rvalue are taken, and their memory may be reused if nothing else refers to it.
  /// While another function is being traced, this only records the ops, into that trace.
  template <typename... Arguments>
    requires detail::TreeFunction<Function, Arguments...>
  detail::ResultOf<Function, Arguments...> operator()(Arguments&&... arguments) const {
    using Result = detail::ResultOf<Function, Arguments...>;
    if (detail::is_tracing()) {
      return std::invoke(*function_, std::remove_cvref_t<Arguments>(std::forward<Arguments>(arguments))...);
    }
    detail::FlatArguments flat;
    const detail::FoundTrace found = trace_for(flat, std::forward<Arguments>(arguments)...);
    Result result = *static_cast<const Result*>(found.tree);
    SmallVector<Tensor*, 8> results;
    sinter::for_each_tensor(result, [&results](Tensor& tensor) { results.push_back(&tensor); });
    detail::run_trace(*found.trace, flat.tensors, results);
    return result;
  }

  /// Traces, plans and compiles what a call with such arguments needs, and does not run it. Their tensors are neither
  /// computed nor taken, so `zeros(shape, dtype)` serves and allocates nothing. Pass as rvalues those that calls will
  /// move in. It also prepares for calls that move nothing in.
  template <typename... Arguments>
    requires detail::TreeFunction<Function, Arguments...>
  void prepare(Arguments&&... arguments) const {
    detail::FlatArguments flat;
    const detail::FoundTrace found = trace_for(flat, std::forward<Arguments>(arguments)...);
    detail::prepare_trace(*found.trace, flat.tensors);
  }

  /// Traces the function for such arguments, which are read as by `prepare`, and neither plans nor runs it.
  template <typename... Arguments>
    requires detail::TreeFunction<Function, Arguments...>
  [[nodiscard]] Traced trace(Arguments&&... arguments) const {
    detail::FlatArguments flat;
    detail::FoundTrace found = trace_for(flat, std::forward<Arguments>(arguments)...);
    return {std::move(found.trace), flat.tensors};
  }

 private:
  template <typename... Values>
  static const void* identity_of_types() {
    static char identity = 0;
    return &identity;
  }

  template <typename... Values>
  [[nodiscard]] detail::FlatResult call_with(std::span<Tensor> tensors, std::tuple<Values...> values) const {
    detail::refill(values, tensors);
    auto tree = std::make_shared<detail::ResultOf<Function, Values...>>(std::apply(*function_, std::move(values)));
    detail::FlatResult result{{}, tree};
    sinter::for_each_tensor(*tree, [&result](Tensor& tensor) { result.tensors.push_back(std::move(tensor)); });
    return result;
  }

  // Fills in `flat`, and moves nothing yet.
  template <typename... Arguments>
  detail::FoundTrace trace_for(detail::FlatArguments& flat, Arguments&&... arguments) const {
    const auto call = [&](std::span<Tensor> tensors) {
      return this->call_with(tensors, std::tuple<std::remove_cvref_t<Arguments>...>(std::as_const(arguments)...));
    };
    flat.types = identity_of_types<std::remove_cvref_t<Arguments>...>();
    (flat.add(std::forward<Arguments>(arguments)), ...);
    return detail::find_or_trace(*traces_, flat, std::cref(call));
  }

  std::shared_ptr<const Function> function_;
  std::shared_ptr<detail::TraceCache> traces_;
};

/// A function that gives what `function` gives, at a small part of the host's cost. `function` itself is called once
/// for each signature: the arguments' types, structure and plain values, their tensors' shapes, dtypes and devices, and
/// the numerics options, fusion and default device in force. Whatever else it reads is a constant from then on, but
/// random draws without a key are new on each call. A call throws `kTracedValue` if `function` reads a tensor that
/// depends on an argument or such a draw, or keeps one anywhere but in its result.
template <typename Function>
Compiled<Function> compile(Function function, CompileOptions options = {}, Location location = Location::current()) {
  return Compiled<Function>(std::move(function), options, location);
}

}  // namespace sinter
