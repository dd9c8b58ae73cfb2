// Batching: a function of one member as a function of many.
#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "sinter/export.h"
#include "sinter/flat_tree.h"
#include "sinter/operand.h"

namespace sinter {

/// The options of `vmap`. A negative axis counts from the end.
struct VmapOptions {
  /// For each argument, the axis of its tensors that numbers the members, or `std::nullopt` if all members share it.
  /// An empty list means axis 0 of every argument.
  std::vector<std::optional<Axis>> in_axes = {};
  /// The axis that numbers the members in each tensor of the result.
  Axis out_axis = 0;
};

namespace detail {

// `counts` has the number of tensors in each argument.
SINTER_API TensorList map_members(const Caller& caller, const FlatFunction& function, TensorList arguments,
                                  const std::vector<std::size_t>& counts, const VmapOptions& options);

template <typename T>
std::size_t count_tensors(const T& tree) {
  std::size_t count = 0;
  sinter::for_each_tensor(tree, [&count](const Tensor& /*tensor*/) { ++count; });
  return count;
}

}  // namespace detail

/// A function that gives what `function` gives for each member of a batch, stacked. It calls `function` once, and
/// records each op once for the whole batch. A random draw without a key differs from member to member, and one with a
/// key does not. A call throws `kShapeMismatch` unless the batched tensors agree on how many members there are.
template <typename Function>
auto vmap(Function function, VmapOptions options = {}, Location location = Location::current()) {
  return [function = std::move(function), options = std::move(options),
          location]<Tree... Arguments>(Arguments... arguments) {
    const std::vector<std::size_t> counts = {detail::count_tensors(arguments)...};
    detail::FlatCall call(detail::spreading(function), std::tuple<Arguments...>(std::move(arguments)...));
    return call.result(detail::map_members({"vmap", location}, call.flat(), call.take().tensors, counts, options));
  };
}

}  // namespace sinter
