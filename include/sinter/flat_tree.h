// Trees as lists of tensors, which is how the transforms hand them to the library. Nothing here is for users.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "sinter/error.h"
#include "sinter/tensor.h"
#include "sinter/tree.h"

namespace sinter::detail {

using TensorList = std::vector<Tensor>;
using FlatFunction = std::function<TensorList(TensorList)>;

// One use of a transform, for its errors. The name has static storage.
struct Caller {
  std::string_view name;
  Location location;
};

// A tree's tensors, and numbers that tell apart all else that two trees of its type can differ in.
struct FlatTree {
  TensorList tensors;
  std::vector<std::uint64_t> structure;
};

template <typename Number>
std::uint64_t bits_of(Number number) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof(number));
  return bits;
}

// Moves the tensors out, unless the tree is const.
template <typename T>
FlatTree flatten(T& tree) {
  FlatTree flat;
  auto on_tensor = [&flat](auto& tensor) { flat.tensors.push_back(std::move(tensor)); };
  auto on_number = [&flat](auto number) { flat.structure.push_back(detail::bits_of(number)); };
  detail::walk_tree(tree, on_tensor, on_number);
  return flat;
}

// Gives the tree the first of `tensors`, and returns the rest.
template <typename T>
std::span<Tensor> refill(T& tree, std::span<Tensor> tensors) {
  sinter::for_each_tensor(tree, [&tensors](Tensor& tensor) {
    tensor = std::move(tensors.front());
    tensors = tensors.subspan(1);
  });
  return tensors;
}

template <typename T>
T filled(T tree, TensorList tensors) {
  detail::refill(tree, tensors);
  return tree;
}

// A function of one tree, as a function of its tensors. It remembers the rest of the result.
template <Tree Argument, typename Function>
class FlatCall {
 public:
  using Result = std::remove_cvref_t<std::invoke_result_t<const Function&, Argument>>;
  static_assert(Tree<Result>, "a function that is transformed must return a sinter::Tree");

  FlatCall(Function function, Argument argument)
      : function_(std::move(function)), argument_(std::move(argument)), given_(detail::flatten(argument_)) {}

  // The argument. This can be asked once.
  FlatTree take() { return std::move(given_); }

  FlatFunction flat() {
    return [this](TensorList tensors) {
      FlatTree flat = detail::flatten(result_.emplace(std::invoke(function_, argument(std::move(tensors)))));
      result_structure_ = std::move(flat.structure);
      return std::move(flat.tensors);
    };
  }

  [[nodiscard]] Argument argument(TensorList tensors) const { return detail::filled(argument_, std::move(tensors)); }
  [[nodiscard]] Result result(TensorList tensors) const { return detail::filled(result_tree(), std::move(tensors)); }

  // The trees, without their tensors.
  [[nodiscard]] const Argument& argument_tree() const { return argument_; }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): every transform calls the function first.
  [[nodiscard]] const Result& result_tree() const { return *result_; }
  [[nodiscard]] const std::vector<std::uint64_t>& result_structure() const { return result_structure_; }

 private:
  const Function function_;
  Argument argument_;
  FlatTree given_;
  std::optional<Result> result_;
  std::vector<std::uint64_t> result_structure_;
};

template <typename T>
inline constexpr bool kIsTuple = false;
template <typename... Elements>
inline constexpr bool kIsTuple<std::tuple<Elements...>> = true;

// The function as one of a single tree. The elements of a tuple become its arguments.
template <typename Function>
auto spreading(const Function& function) {
  // NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved, unless the function takes a reference.
  return [&function]<typename Point>(Point point) {
    if constexpr (kIsTuple<Point>) {
      return std::apply(function, std::move(point));
    } else {
      return std::invoke(function, std::move(point));
    }
  };
}

// One tree as it is, and several as a tuple.
template <typename... Trees>
auto unwrapped(std::tuple<Trees...> trees) {
  if constexpr (sizeof...(Trees) == 1) {
    return std::get<0>(std::move(trees));
  } else {
    return trees;
  }
}

}  // namespace sinter::detail
