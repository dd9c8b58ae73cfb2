// Regions: parts of a taped function that say for themselves how they are differentiated.
//
// A region is one step of a tape. Once no transform is left around it, it is recorded as the ops of its body, so no
// graph ever has one.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include "tensor/tape.h"

namespace sinter {

struct Region {
  /// From the inputs, the results and a cotangent for each result, to cotangents for the first inputs. One that is
  /// undefined is zero. It holds no tensor that is taped.
  using Backward = std::function<Tensors(const Tensors& inputs, const Tensors& results, const Tensors& cotangents)>;

  enum class Kind : std::uint8_t {
    kShortcut,    ///< `backward` is a cheaper way to the body's own derivative.
    kOverride,    ///< `backward` takes the place of the body's derivative.
    kConstant,    ///< The results have no derivative.
    kCheckpoint,  ///< The body's values are computed again for a backward pass.
  };

  Kind kind = Kind::kShortcut;
  /// How many inputs `backward` answers for. The others are differentiated through the body.
  std::size_t ruled = 0;
  Backward backward;
  /// It has no capture that is taped.
  Tape body;
};

/// The region's results.
Tensors record_region(const std::shared_ptr<const Region>& region, Tensors inputs, const Origin& origin);

/// The results of `body`, as those of a region that is like `rule` but for its body. What `body` captures of a taped
/// function becomes further inputs.
Tensors record_region(Region rule, Tensors inputs, absl::FunctionRef<Tensors(Tensors)> body, const Origin& origin);

/// `body(inputs...)`, as a region of this kind if any input is taped. `backward(inputs, cotangent)` gives the
/// cotangents of the first `ruled` inputs.
template <typename Backward, typename Body, std::same_as<Tensor>... Inputs>
Tensor with_rule(Region::Kind kind, std::size_t ruled, const Origin& origin, Backward backward, const Body& body,
                 Inputs... inputs) {
  if (!(is_taped(inputs) || ...)) return body(std::move(inputs)...);
  const auto rule = [backward](const Tensors& given, const Tensors& /*results*/, const Tensors& cotangents) {
    return backward(given, cotangents.front());
  };
  const auto flat = [&](const Tensors& given) {
    auto next = given.begin();
    return Tensors{std::apply(body, std::tuple<Inputs...>{Inputs(*next++)...})};
  };
  return record_region({kind, ruled, rule}, {std::move(inputs)...}, flat, origin).front();
}

/// `x`, without its derivative.
Tensor as_constant(Tensor x, const Origin& origin);

/// The tape's step, or one in its region's body, is a matmul.
bool has_matmul(const Tape::Step& step);

}  // namespace sinter
