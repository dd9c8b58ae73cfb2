// Adding up what a value's users pass back to it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "tensor/ops/recorder.h"
#include "tensor/tape.h"

namespace sinter {

class CotangentSum {
 public:
  /// A term of the value's own shape, or an undefined one.
  void add(const Recorder& r, Tensor term);
  /// The cotangent of a view of the value, which has this shape.
  void add_view(const Recorder& r, const Shape& shape, View view, Tensor term);
  /// The sum, which is undefined if it has no term. It leaves none.
  Tensor take(const Spec& type, const Origin& origin);

 private:
  /// The same columns of each row, if the value is taken as rows of `period` elements.
  struct Slice {
    std::int64_t period = 0;
    std::int64_t start = 0;
    std::int64_t length = 0;

    friend auto operator<=>(const Slice&, const Slice&) = default;
  };

  static std::optional<Slice> as_slice(const View& places, std::int64_t elements);

  Tensor sum_;
  /// Slices wait, so that those which lie side by side become one concat and not a sum of pads.
  std::map<Slice, Tensor> slices_;
};

}  // namespace sinter
