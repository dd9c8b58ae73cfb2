// One call of a named op, as its shape rule and its kernels see it.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "sinter/dtype.h"
#include "sinter/export.h"
#include "sinter/shape.h"

namespace sinter {

/// All that is known of a tensor before it is computed.
struct TensorType {
  DType dtype = f32;
  Shape shape;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// An integer (a bool is 0 or 1), a number, a text or a list of integers.
struct AttributeValue {
  AttributeValue(std::integral auto integer) : value(static_cast<std::int64_t>(integer)) {}
  AttributeValue(double number) : value(number) {}
  AttributeValue(std::string text) : value(std::move(text)) {}
  AttributeValue(const char* text) : value(std::string(text)) {}
  AttributeValue(Shape integers) : value(std::move(integers)) {}

  std::variant<std::int64_t, double, std::string, Shape> value;
};

/// The parameters of a call that are not tensors, as in `{{"axis", -1}, {"eps", 1e-5}}`. They are part of a plan's key.
class SINTER_API OpAttributes {
 public:
  using Entries = std::map<std::string, AttributeValue, std::less<>>;

  OpAttributes() = default;
  OpAttributes(std::initializer_list<Entries::value_type> entries) : entries_(entries) {}

  void set(std::string name, AttributeValue value) { entries_.insert_or_assign(std::move(name), std::move(value)); }
  [[nodiscard]] bool contains(std::string_view name) const { return entries_.contains(name); }
  [[nodiscard]] const Entries& entries() const { return entries_; }

  /// These throw `kInvalidArgument`, naming the attribute, if it is missing or of another kind. An integer is a number.
  [[nodiscard]] std::int64_t integer(std::string_view name) const;
  [[nodiscard]] double number(std::string_view name) const;
  [[nodiscard]] const std::string& text(std::string_view name) const;
  [[nodiscard]] const Shape& integers(std::string_view name) const;

 private:
  Entries entries_;
};

/// How a kernel finds an input: the element at `coordinates` is number `offset + coordinates · strides` of its buffer.
struct InputLayout {
  DType dtype = f32;
  Shape shape;
  /// Row-major, with no offset, unless the kernel says that it `reads_views`. They may then be negative or 0.
  Strides strides;
  std::int64_t offset = 0;
};

/// What a kernel is asked to compute. No input or output is empty, and outputs are dense and row-major.
struct KernelCall {
  std::string op;
  OpAttributes attributes;
  std::vector<InputLayout> inputs;
  /// In the order of `Kernel::outputs`.
  std::vector<TensorType> outputs;
};

}  // namespace sinter
