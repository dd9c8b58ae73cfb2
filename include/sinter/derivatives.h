// Derivatives of functions of trees. Each transform calls its function once, on stand-ins, and records ordinary ops. So
// transforms nest in any order, and what they record fuses like any other code.
//
// The tensors that are differentiated must be floating, or undefined; any other throws `kDTypeMismatch`. The function
// cannot read a tensor that depends on them: that throws `kTracedValue`.
#pragma once

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "sinter/export.h"
#include "sinter/flat_tree.h"

namespace sinter {
namespace detail {

struct Differentiated {
  TensorList results;
  TensorList derivatives;
};

struct FlatPullback {
  TensorList results;
  // It checks the cotangent against the result's structure, which is its second argument.
  std::function<TensorList(FlatTree, const std::vector<std::uint64_t>&)> pull;
};

// The gradient of the first result.
SINTER_API Differentiated differentiate(const Caller& caller, const FlatFunction& function, TensorList point);
SINTER_API FlatPullback linearize(const Caller& caller, const FlatFunction& function, TensorList point);
// The results' first `count` coefficients.
SINTER_API std::vector<TensorList> expand(const Caller& caller, const FlatFunction& function, FlatTree point,
                                          FlatTree direction, int count);
SINTER_API Tensor hold_constant(Tensor x, Location location);
SINTER_API bool is_transforming();
SINTER_API TensorList call_checkpointed(const Caller& caller, const FlatFunction& function, TensorList inputs);

template <typename T>
inline constexpr bool kHasAuxiliary = false;
template <typename Auxiliary>
inline constexpr bool kHasAuxiliary<std::pair<Tensor, Auxiliary>> = true;

template <std::size_t... kChosen, typename Function, typename... Arguments>
auto value_and_gradient(const Caller& caller, const Function& function, std::tuple<Arguments...> arguments) {
  static_assert(((kChosen < sizeof...(Arguments)) && ...), "the function has no argument of that number");
  static_assert((0 + ... + (std::size_t{1} << kChosen)) == (0 | ... | (std::size_t{1} << kChosen)),
                "an argument's number is given twice");
  static_assert(std::is_invocable_v<const Function&, Arguments...>,
                "the function must be callable as const with these arguments, by value or by const reference; wrap one "
                "that has default arguments in a lambda");
  using Chosen = std::tuple<std::tuple_element_t<kChosen, std::tuple<Arguments...>>...>;
  static_assert(Tree<Chosen>, "an argument that is differentiated must be a sinter::Tree");
  const auto of_chosen = [&](Chosen chosen) {
    std::tie(std::get<kChosen>(arguments)...) = std::move(chosen);
    return std::apply(function, std::move(arguments));
  };
  FlatCall call(of_chosen, Chosen(std::move(std::get<kChosen>(arguments))...));
  using Result = typename decltype(call)::Result;
  static_assert(std::same_as<Result, Tensor> || kHasAuxiliary<Result>,
                "the function must return a Tensor, or a std::pair of a Tensor and a tree of auxiliary outputs");
  Differentiated flat = detail::differentiate(caller, call.flat(), call.take().tensors);
  return std::pair(call.result(std::move(flat.results)), detail::unwrapped(call.argument(std::move(flat.derivatives))));
}

template <std::size_t... kChosen, typename Function, typename... Arguments>
auto gradient(const Caller& caller, const Function& function, std::tuple<Arguments...> arguments) {
  auto both = detail::value_and_gradient<kChosen...>(caller, function, std::move(arguments));
  if constexpr (kHasAuxiliary<decltype(both.first)>) {
    return std::pair(std::move(both.second), std::move(both.first.second));
  } else {
    return std::move(both.second);
  }
}

template <typename Function, typename Point>
auto coefficients(const Caller& caller, const Function& function, Point point, Point direction, int count) {
  FlatCall call(detail::spreading(function), std::move(point));
  std::vector<typename decltype(call)::Result> all;
  for (TensorList& tensors : detail::expand(caller, call.flat(), call.take(), detail::flatten(direction), count)) {
    all.push_back(call.result(std::move(tensors)));
  }
  return all;
}

}  // namespace detail

/// A function that takes what `function` takes, and gives the gradient by its first argument, as a tree of that type.
/// `grad<1>` is by the second, and `grad<0, 2>` gives a tuple of two. Other arguments need not be trees.
///
/// `function` returns a floating tensor of one element; anything else throws `kShapeMismatch` or `kDTypeMismatch`. It
/// may return a `std::pair` of that and a tree of auxiliary outputs, and then the gradient is paired with that tree.
template <std::size_t kFirst = 0, std::size_t... kMore, typename Function>
// NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved, if its type can be.
auto grad(Function function, Location location = Location::current()) {
  return [function = std::move(function), location](auto... arguments) {
    return detail::gradient<kFirst, kMore...>({"grad", location}, function,
                                              std::tuple<decltype(arguments)...>(std::move(arguments)...));
  };
}

/// As `grad`, but it gives a pair: all that `function` returns, and the gradient.
template <std::size_t kFirst = 0, std::size_t... kMore, typename Function>
auto value_and_grad(Function function, Location location = Location::current()) {
  return [function = std::move(function), location](auto... arguments) {
    return detail::value_and_gradient<kFirst, kMore...>({"value_and_grad", location}, function,
                                                        std::tuple<decltype(arguments)...>(std::move(arguments)...));
  };
}

// In the next four, a `point` that is a `std::tuple` holds the function's arguments, and any other is its one argument.
// A direction or a cotangent must match the tree that it belongs to in structure, plain values, shapes, dtypes and
// devices. An undefined tensor in it stands for zeros. The derivatives of integer and boolean results are zeros.

/// A pair: the function's result, and its *pullback*. That takes a cotangent, a tree like the result, and gives its
/// product with the Jacobian, a tree like `point`. It may be called any number of times, and keeps the values that it
/// needs alive.
template <typename Function, Tree Point>
auto vjp(const Function& function, Point point, Location location = Location::current()) {
  detail::FlatCall call(detail::spreading(function), std::move(point));
  using Result = typename decltype(call)::Result;
  detail::FlatPullback flat = detail::linearize({"vjp", location}, call.flat(), call.take().tensors);
  auto pullback = [pull = std::move(flat.pull), tree = call.argument_tree(), structure = call.result_structure()](
                      Result cotangent) { return detail::filled(tree, pull(detail::flatten(cotangent), structure)); };
  return std::pair(call.result(std::move(flat.results)), std::move(pullback));
}

/// A pair: the function's result, and its derivative along `direction`.
template <typename Function, Tree Point>
auto jvp(const Function& function, Point point, std::type_identity_t<Point> direction,
         Location location = Location::current()) {
  auto both = detail::coefficients({"jvp", location}, function, std::move(point), std::move(direction), 2);
  return std::pair(std::move(both[0]), std::move(both[1]));
}

/// The product of the Hessian with `direction`, as a tree like `point`. The function returns a tensor of one element.
template <typename Function, Tree Point>
Point hvp(const Function& function, Point point, std::type_identity_t<Point> direction,
          Location location = Location::current()) {
  const detail::Caller caller{"hvp", location};
  const auto slope = [&](Point at) -> Point {
    return detail::gradient<0>(caller, detail::spreading(function), std::tuple<Point>(std::move(at)));
  };
  const auto wrapped = [](Point tree) { return std::tuple<Point>(std::move(tree)); };
  return std::move(detail::coefficients(caller, slope, wrapped(std::move(point)), wrapped(std::move(direction)), 2)[1]);
}

/// The first `count` Taylor coefficients in `t` of `function(point + t * direction)`, as a vector of trees like the
/// result: the value, the first derivative, half the second, and so on. `count` is from 1 to 32. They are propagated as
/// series, so the work grows as a small power of `count`.
template <typename Function, Tree Point>
auto taylor(const Function& function, Point point, std::type_identity_t<Point> direction, int count,
            Location location = Location::current()) {
  return detail::coefficients({"taylor", location}, function, std::move(point), std::move(direction), count);
}

/// The same tree, which derivatives of every kind and order take to be a constant.
template <Tree T>
T stop_gradient(T tree, Location location = Location::current()) {
  sinter::for_each_tensor(tree, [&](Tensor& tensor) { tensor = detail::hold_constant(std::move(tensor), location); });
  return tree;
}

/// A function that gives what `function` gives. A backward pass keeps only its arguments and what it captures, and
/// computes the rest again, with the same random draws.
template <typename Function>
auto checkpoint(Function function, Location location = Location::current()) {
  return [function = std::move(function), location]<Tree... Arguments>(Arguments... arguments) {
    if (!detail::is_transforming()) return std::invoke(function, std::move(arguments)...);
    detail::FlatCall call(detail::spreading(function), std::tuple<Arguments...>(std::move(arguments)...));
    return call.result(detail::call_checkpointed({"checkpoint", location}, call.flat(), call.take().tensors));
  };
}

}  // namespace sinter
