// Functions whose derivative is the user's own.
#pragma once

#include <cstdint>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "sinter/derivatives.h"
#include "sinter/export.h"
#include "sinter/flat_tree.h"

namespace sinter {
namespace detail {

// From the tensors of the arguments, the result and the cotangent, one after another, to the arguments' cotangents.
using FlatRule = std::function<FlatTree(TensorList)>;

// `make_rule` is called once `forward` has been. Rules of one `kind` may be the same rule.
SINTER_API TensorList call_with_rule(const Caller& caller, const FlatFunction& forward, FlatTree inputs,
                                     const std::function<FlatRule()>& make_rule, const void* kind);

template <typename Backward, typename Result, typename... Arguments>
FlatRule flat_rule(const Backward& backward, const std::tuple<Arguments...>& arguments, const Result& result) {
  return [backward, trees = std::tuple_cat(arguments, std::tuple<Result, Result>(result, result))](TensorList tensors) {
    auto given = std::apply(backward, detail::filled(trees, std::move(tensors)));
    static_assert(std::is_same_v<decltype(given), decltype(detail::unwrapped(std::tuple<Arguments...>(arguments)))>,
                  "backward must return a tree of the argument's type, or for several arguments a std::tuple of them");
    return detail::flatten(given);
  };
}

}  // namespace detail

/// A function that gives what `forward` gives, and that is differentiated by `backward`. That is called as
/// `backward(arguments..., result, cotangent)`, and returns the arguments' cotangents: a tree like the one argument, or
/// a `std::tuple` for several. In it an undefined tensor stands for zeros, and those for integers are ignored.
///
/// Higher orders differentiate `backward`. Forward mode transposes it, and throws `kUnsupported` unless it is linear in
/// the cotangent. What `forward` captures is differentiated through `forward`.
template <typename Forward, typename Backward>
auto custom_vjp(Forward forward, Backward backward, Location location = Location::current()) {
  static const char kKind = 0;
  return [forward = std::move(forward), backward = std::move(backward),
          location]<Tree... Arguments>(Arguments... arguments) {
    if (!detail::is_transforming()) return std::invoke(forward, std::move(arguments)...);
    detail::FlatCall call(detail::spreading(forward), std::tuple<Arguments...>(std::move(arguments)...));
    const auto make_rule = [&] { return detail::flat_rule(backward, call.argument_tree(), call.result_tree()); };
    return call.result(detail::call_with_rule({"custom_vjp", location}, call.flat(), call.take(), make_rule, &kKind));
  };
}

}  // namespace sinter
