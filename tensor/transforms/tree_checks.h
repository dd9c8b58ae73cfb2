// Checking the trees that a transform is given.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "sinter/flat_tree.h"
#include "tensor/tape.h"

namespace sinter {

inline Origin origin_of(const detail::Caller& caller) { return {caller.location, caller.name}; }

/// Throws an error that names the transform, the problem and the caller's line.
[[noreturn]] void refuse(const detail::Caller& caller, ErrorCode code, std::string_view problem);

/// Throws `kDTypeMismatch` unless each tensor is floating or undefined.
void check_differentiable(const detail::Caller& caller, std::span<const Tensor> point);

/// Throws unless a function's first output is a floating tensor of one element.
void check_scalar_result(const detail::Caller& caller, const Tape& tape);

/// What another tree must have in common with one.
class TreeForm {
 public:
  /// `name`, such as "the point", is for errors, and has static storage.
  TreeForm(std::string_view name, std::vector<std::uint64_t> structure, std::vector<Spec> types);
  TreeForm(std::string_view name, const detail::FlatTree& tree);

  [[nodiscard]] const std::vector<Spec>& types() const { return types_; }

  /// Throws unless `other` differs in nothing but its tensors' elements.
  void check_same(const detail::Caller& caller, std::string_view what, const detail::FlatTree& other) const;
  /// The same for a tree of derivatives, whose tensors are returned. Any may be undefined, and those that belong to
  /// integers become so. With `any_float`, their dtypes need only be floating.
  [[nodiscard]] Tensors derivatives(const detail::Caller& caller, std::string_view what, detail::FlatTree other,
                                    bool any_float = false) const;

 private:
  void check_structure(const detail::Caller& caller, std::string_view what, const detail::FlatTree& other) const;
  void check_tensor(const detail::Caller& caller, std::string_view what, std::size_t index, const Spec& given,
                    bool any_float) const;

  std::string_view name_;
  std::vector<std::uint64_t> structure_;
  std::vector<Spec> types_;
};

}  // namespace sinter
