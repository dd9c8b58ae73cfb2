// Sparse Jacobians and Hessians. Their rows and columns number the elements of tensors in row-major order.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include "sinter/export.h"
#include "sinter/flat_tree.h"

namespace sinter {

/// A matrix in compressed sparse row form. It is a tree.
struct Csr {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// i64, `rows + 1` of them. Row `i` has the entries from `row_offsets[i]` up to `row_offsets[i + 1]`.
  Tensor row_offsets;
  /// i64, one for each entry, ascending within a row.
  Tensor column_indices;
  Tensor values;
};

template <>
struct TreeTraits<Csr> {
  static auto members(auto& self) {
    return std::tie(self.rows, self.columns, self.row_offsets, self.column_indices, self.values);
  }
};

/// A function's Jacobian or Hessian: its pattern, a colouring of that, and a compiled sweep over the colours. Copies
/// share them, and may be called from any number of threads at once.
class SINTER_API SparseDerivative {
 public:
  enum class Kind : std::uint8_t { kJacobian, kHessian };

  /// `sparse_jacobian` and `sparse_hessian` make it.
  SparseDerivative(Kind kind, const detail::FlatFunction& function, detail::FlatTree arguments, Location location);
  /// Moving copies too, so that none is ever empty.
  SparseDerivative(const SparseDerivative&) = default;
  SparseDerivative& operator=(const SparseDerivative&) = default;
  ~SparseDerivative() = default;

  /// The matrix at `x`. Every call gives the same offsets and indices, so some entries may be zero. Throws unless `x`
  /// and `parameters` are like those that this was made with, in all but their tensors' elements.
  template <Tree Parameters = std::tuple<>>
  Csr operator()(Tensor x, Parameters parameters = {}, Location location = Location::current()) const {
    std::pair arguments(std::move(x), std::move(parameters));
    return at(detail::flatten(arguments), location);
  }

  /// How many directions one sweep carries.
  [[nodiscard]] std::int64_t colors() const;

 private:
  struct State;

  [[nodiscard]] Csr at(detail::FlatTree arguments, Location location) const;

  std::shared_ptr<const State> state_;
};

namespace detail {

template <typename Function, typename... Arguments>
SparseDerivative sparse_derivative(SparseDerivative::Kind kind, const Function& function, Location location,
                                   Arguments... arguments) {
  FlatCall call(detail::spreading(function), std::tuple<Arguments...>(std::move(arguments)...));
  static_assert(std::is_same_v<typename decltype(call)::Result, Tensor>, "the function must return one Tensor");
  return {kind, call.flat(), call.take(), location};
}

}  // namespace detail

/// The Jacobian of `function(x)`, which returns a floating tensor. The function is called once, here. Only the shape,
/// the dtype and the device of `x` matter: the pattern holds for any elements. It does use those of captured tensors,
/// such as indices, masks and the zeros of a matrix.
template <typename Function>
SparseDerivative sparse_jacobian(const Function& function, Tensor x, Location location = Location::current()) {
  return detail::sparse_derivative(SparseDerivative::Kind::kJacobian, function, location, std::move(x));
}
/// The same of `function(x, parameters)` by `x`. The parameters' tensors may change from call to call.
template <typename Function, Tree Parameters>
SparseDerivative sparse_jacobian(const Function& function, Tensor x, Parameters parameters,
                                 Location location = Location::current()) {
  return detail::sparse_derivative(SparseDerivative::Kind::kJacobian, function, location, std::move(x),
                                   std::move(parameters));
}

/// As `sparse_jacobian`, the Hessian of a function that returns one element. Both of its triangles are stored.
template <typename Function>
SparseDerivative sparse_hessian(const Function& function, Tensor x, Location location = Location::current()) {
  return detail::sparse_derivative(SparseDerivative::Kind::kHessian, function, location, std::move(x));
}
/// The same of `function(x, parameters)` by `x`.
template <typename Function, Tree Parameters>
SparseDerivative sparse_hessian(const Function& function, Tensor x, Parameters parameters,
                                Location location = Location::current()) {
  return detail::sparse_derivative(SparseDerivative::Kind::kHessian, function, location, std::move(x),
                                   std::move(parameters));
}

}  // namespace sinter
