// Small tensors and functions for the tests of transforms.
#pragma once

#include <atomic>
#include <utility>
#include <vector>

#include "sinter/sinter.h"

namespace sinter::test {

using Tensors = std::vector<Tensor>;

inline std::vector<float> floats(const Tensor& x) { return x.to_vector<float>(); }
inline Tensor pair_of(float a, float b) { return tensor({a, b}); }

/// Compiles `function`, and counts its traces.
template <typename Function>
auto counted(std::atomic<int>& traces, Function function, CompileOptions options = {}) {
  const auto counting = [&traces, function](auto&&... arguments) {
    ++traces;
    return function(std::forward<decltype(arguments)>(arguments)...);
  };
  return compile(counting, options);
}

inline Tensor twice(Tensor x) { return std::move(x) * 2; }

}  // namespace sinter::test
