// One node with its operands, as the function that records its op sees it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/network.h"
#include "sinter/sinter.h"
#include "tensor/ops/promotion.h"

namespace sinter::onnx {

using Tensors = std::vector<Tensor>;
using Integers = std::vector<std::int64_t>;

class Call {
 public:
  /// `steps` counts what the recurrent layers of the whole network have unrolled.
  Call(const Node& node, std::span<const Value* const> operands, Device device, std::int64_t& steps)
      : node_(node), operands_(operands), device_(device), steps_(&steps) {}
  /// The call that made `value`, if its op is this one.
  [[nodiscard]] std::optional<Call> maker_of(const Value& value, std::string_view op) const;

  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] std::int64_t opset() const { return node_.opset; }
  /// Where the op is to be recorded.
  [[nodiscard]] Device device() const { return device_; }
  /// Adds to the network's unrolled steps, and returns their total.
  [[nodiscard]] std::int64_t add_steps(std::int64_t steps) const { return *steps_ += steps; }

  [[nodiscard]] std::size_t input_count() const { return operands_.size(); }
  [[nodiscard]] std::size_t output_count() const { return node_.proto->outputs.size(); }
  [[nodiscard]] bool has(std::size_t input) const { return input < operands_.size() && operands_[input] != nullptr; }
  [[nodiscard]] bool wants(std::size_t output) const {
    return output < output_count() && !node_.proto->outputs[output].empty();
  }

  // These throw `kBadFile` for an input that is left out.
  [[nodiscard]] const Value& value(std::size_t input) const;
  Tensor operator[](std::size_t input) const { return value(input).on(device_); }
  /// The same, with a rank from `least` to `most`.
  [[nodiscard]] Tensor ranked(std::size_t input, int least, int most = kMaxRank) const;
  [[nodiscard]] std::optional<Tensor> optional(std::size_t input) const;
  /// An input's elements on the host.
  [[nodiscard]] Integers integers_in(std::size_t input) const;
  [[nodiscard]] std::int64_t integer_in(std::size_t input) const;
  [[nodiscard]] long double number_in(std::size_t input) const;

  // Attributes. Without a default, one that is left out throws `kBadFile`.
  [[nodiscard]] bool is_set(std::string_view name) const { return node_.attributes.contains(name); }
  [[nodiscard]] std::int64_t integer(std::string_view name, std::optional<std::int64_t> otherwise = {}) const;
  [[nodiscard]] bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise) != 0; }
  [[nodiscard]] double real(std::string_view name, double otherwise) const;
  [[nodiscard]] Integers integers(std::string_view name, Integers otherwise = {}) const;
  [[nodiscard]] const Attribute& attribute(std::string_view name) const;
  /// A string, which is the first of `known` if it is left out. Throws `kUnsupported` for any but those.
  [[nodiscard]] std::string_view choice(std::string_view name, std::initializer_list<std::string_view> known) const;
  [[nodiscard]] DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  /// The attribute "axis", counted from the start of so many.
  [[nodiscard]] int axis(int rank, std::optional<std::int64_t> otherwise) const {
    return place(integer("axis", otherwise), rank);
  }
  /// A list that is an input in later opsets, and an attribute in earlier ones.
  [[nodiscard]] Integers list(std::size_t input, std::string_view name) const {
    return has(input) ? integers_in(input) : integers(name);
  }

  /// A tensor of one axis.
  [[nodiscard]] Tensor constant(const Integers& values) const;

  /// An axis that may count from the end, counted from the start.
  static int place(std::int64_t axis, int rank);
  /// The same for distinct axes. None means all.
  static std::vector<int> places(const Integers& axes, int rank);
  /// Throws `kBadFile` unless the node keeps a rule of its op.
  static void require(bool holds, std::string_view rule);
  [[noreturn]] static void refuse(std::string_view feature);

 private:
  const Node& node_;
  std::span<const Value* const> operands_;
  Device device_;
  std::int64_t* steps_;
};

/// `x`, of one axis, in a shape that broadcasts along `axis` of so many.
Tensor along(Tensor x, int axis, int rank);
/// The product of the extents from `first` to before `end`.
std::int64_t extent_of(const Shape& shape, int first, int end);

}  // namespace sinter::onnx
