// Trees: the nested containers and structs of tensors that transforms take and return.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "sinter/device.h"
#include "sinter/indexing.h"
#include "sinter/random.h"
#include "sinter/small_vector.h"
#include "sinter/tensor.h"

namespace sinter {

/// Specialize this to make a copyable struct a tree. `members` ties all of its data members, in the order of their
/// declaration, and each of them is a tree too:
///
///     template <>
///     struct sinter::TreeTraits<Linear> {
///       static auto members(auto& self) { return std::tie(self.weight, self.bias); }
///     };
template <typename T>
struct TreeTraits {};

/// A device is a tree of no tensors.
template <>
struct TreeTraits<Device> {
  static auto members(auto& self) { return std::tie(self.kind, self.index); }
};

/// So is a random key.
template <>
struct TreeTraits<random::Key> {
  static auto members(auto& self) { return std::tie(self.bits); }
};

/// What `top_k` gives is a tree of two tensors.
template <>
struct TreeTraits<TopK> {
  static auto members(auto& self) { return std::tie(self.values, self.indices); }
};

namespace detail {

template <typename T>
concept TreeNumber = (std::is_arithmetic_v<T> || std::is_enum_v<T>) && sizeof(T) <= sizeof(std::uint64_t);

template <typename T>
concept TreeStruct = requires(T& value) { TreeTraits<T>::members(value); };

// A member that is left out would keep the value that it had when a function was traced. An aggregate shows one by
// taking a further initializer, and any other class by its size, unless the member hides in padding.
template <typename T, typename... Members>
constexpr bool are_all_members(std::type_identity<std::tuple<Members&...>> /*tied*/) {
  if constexpr (std::is_aggregate_v<T>) {
    return requires(Members&... members) { T{members...}; } && !requires(Members&... members) { T{members..., {}}; };
  } else {
    constexpr std::size_t kOverhead = std::is_polymorphic_v<T> ? sizeof(void*) : std::is_empty_v<T>;
    return sizeof(T) <= (kOverhead + ... + ((sizeof(Members) + alignof(T) - 1) / alignof(T) * alignof(T)));
  }
}

// It does not look into a struct's members, which may hold more of the same struct. `walk_tree` does.
template <typename T>
struct IsTree : std::bool_constant<TreeNumber<T> || std::same_as<T, Tensor> || std::same_as<T, std::string>> {};
template <TreeStruct T>
struct IsTree<T> : std::bool_constant<std::copyable<T> &&
                                      are_all_members<T>(
                                          std::type_identity<decltype(TreeTraits<T>::members(std::declval<T&>()))>())> {
};
template <typename T, typename Allocator>
struct IsTree<std::vector<T, Allocator>> : IsTree<T> {};
template <typename T, std::size_t N>
struct IsTree<std::array<T, N>> : IsTree<T> {};
template <typename T, std::size_t N>
struct IsTree<SmallVector<T, N>> : IsTree<T> {};
template <typename T>
struct IsTree<std::optional<T>> : IsTree<T> {};
template <typename First, typename Second>
struct IsTree<std::pair<First, Second>> : std::conjunction<IsTree<First>, IsTree<Second>> {};
template <typename... Elements>
struct IsTree<std::tuple<Elements...>> : std::conjunction<IsTree<Elements>...> {};
template <typename Key, typename T, typename Compare, typename Allocator>
struct IsTree<std::map<Key, T, Compare, Allocator>>
    : std::bool_constant<(TreeNumber<Key> || std::same_as<Key, std::string>) && IsTree<T>::value> {};

}  // namespace detail

/// A tensor; a plain value (a number, an enum, a `std::string`, a `Shape`, a `Device`, a `random::Key`); a struct that
/// has `TreeTraits`; or a `std::vector`, `array`, `tuple`, `pair`, `optional` or `map` of trees. A map's keys are
/// numbers, enums or strings. Pointers, references and spans are not trees.
template <typename T>
concept Tree = detail::IsTree<T>::value;

namespace detail {

// Gives each tensor to `on_tensor`, and to `on_number` numbers that tell apart all else that two values of `T` can
// differ in.
template <typename T, typename OnTensor, typename OnNumber>
void walk_tree(T& tree, OnTensor& on_tensor, OnNumber& on_number) {
  using Plain = std::remove_const_t<T>;
  static_assert(Tree<Plain>, "each member of a struct that has sinter::TreeTraits must be a sinter::Tree");
  [[maybe_unused]] const auto walk = [&](auto&... parts) { (detail::walk_tree(parts, on_tensor, on_number), ...); };
  if constexpr (std::same_as<Plain, Tensor>) {
    on_tensor(tree);
  } else if constexpr (TreeStruct<Plain>) {
    std::apply(walk, TreeTraits<Plain>::members(tree));
  } else if constexpr (TreeNumber<Plain>) {
    on_number(tree);
  } else if constexpr (requires { tree.has_value(); }) {
    on_number(tree.has_value());
    if (tree.has_value()) walk(*tree);
  } else if constexpr (requires { tree.begin(); }) {
    on_number(tree.size());
    for (auto&& element : tree) {
      if constexpr (TreeNumber<typename Plain::value_type>) {
        on_number(static_cast<typename Plain::value_type>(element));  // That of a vector<bool> is a proxy.
      } else if constexpr (requires { typename Plain::mapped_type; }) {
        walk(element.first, element.second);
      } else {
        walk(element);
      }
    }
  } else {
    std::apply(walk, tree);
  }
}

}  // namespace detail

/// Calls `visit` with a reference to each tensor of `tree`, undefined ones too, in the order of members and elements.
template <typename T, typename Visit>
  requires Tree<std::remove_cvref_t<T>>
void for_each_tensor(T&& tree, Visit visit) {
  auto ignore = [](auto /*number*/) {};
  detail::walk_tree(tree, visit, ignore);
}

}  // namespace sinter
