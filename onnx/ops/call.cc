#include "onnx/ops/call.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "io/bad_file.h"
#include "io/quote.h"

namespace sinter::onnx {

std::optional<Call> Call::maker_of(const Value& value, std::string_view op) const {
  if (value.node == nullptr || value.node->proto->op != op) return std::nullopt;
  return Call(*value.node, value.operands, device_, *steps_);
}

const Value& Call::value(std::size_t input) const {
  if (!has(input)) reject("its input ", input, " is left out");
  return *operands_[input];
}

Tensor Call::ranked(std::size_t input, int least, int most) const {
  Tensor x = (*this)[input];
  if (x.ndim() >= least && x.ndim() <= most) return x;
  throw Error(ErrorCode::kShapeMismatch,
              absl::StrCat("its input ", input, " has the shape ", sinter::to_string(x.shape()), ", and needs ", least,
                           " to ", most, " axes"));
}

std::optional<Tensor> Call::optional(std::size_t input) const {
  return has(input) ? std::optional((*this)[input]) : std::nullopt;
}

Integers Call::integers_in(std::size_t input) const {
  require(!is_floating(value(input).dtype), absl::StrCat("its input ", input, " must be of integers"));
  constexpr std::int64_t kLongestList = 1 << 16;  // Only the sizes of a split outnumber the axes.
  require(element_count(value(input).shape) <= kLongestList,
          absl::StrCat("its input ", input, " must have at most ", kLongestList, " elements"));
  const std::vector<long double> numbers = value(input).numbers();
  return {numbers.begin(), numbers.end()};
}

std::int64_t Call::integer_in(std::size_t input) const {
  const Integers list = integers_in(input);
  require(list.size() == 1, absl::StrCat("its input ", input, " must be one integer"));
  return list[0];
}

long double Call::number_in(std::size_t input) const {
  require(element_count(value(input).shape) == 1, absl::StrCat("its input ", input, " must have one element"));
  return value(input).numbers()[0];
}

const Attribute& Call::attribute(std::string_view name) const {
  if (!is_set(name)) reject("it must have the attribute " + quote(name));
  return node_.attributes.find(name)->second;
}

// A writer may leave out a number that is 0.
std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> otherwise) const {
  if (otherwise && !is_set(name)) return *otherwise;
  const Attribute& found = attribute(name);
  if (found.integers.size() > 1 || !found.floats.empty()) reject(quote(name) + " must be one integer");
  return found.integers.empty() ? 0 : found.integers[0];
}

double Call::real(std::string_view name, double otherwise) const {
  if (!is_set(name)) return otherwise;
  const Attribute& found = attribute(name);
  if (found.floats.size() > 1 || !found.integers.empty()) reject(quote(name) + " must be one float");
  return found.floats.empty() ? 0 : found.floats[0];
}

Integers Call::integers(std::string_view name, Integers otherwise) const {
  if (is_set(name)) return attribute(name).integers;
  return otherwise;
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> known) const {
  if (!is_set(name) || attribute(name).strings.empty()) return *known.begin();
  const std::string& text = attribute(name).strings[0];
  if (std::ranges::count(known, text) == 0) refuse(absl::StrCat("the ", std::string(name), " ", quote(text)));
  return text;
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) const {
  if (otherwise && integer(name, 0) == 0) return *otherwise;
  const std::optional<DType> found = dtype_numbered(integer(name));
  if (!found) refuse("the type " + data_type_name(integer(name)));
  return *found;
}

Tensor Call::constant(const Integers& values) const { return tensor(values, {std::ssize(values)}, device_); }

int Call::place(std::int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  throw Error(ErrorCode::kShapeMismatch, absl::StrCat("there is no axis ", axis, " among ", rank));
}

std::vector<int> Call::places(const Integers& axes, int rank) {
  require(rank <= kMaxRank, "a tensor must have at most 32 axes");
  std::vector<int> found(axes.empty() ? rank : 0);
  std::iota(found.begin(), found.end(), 0);
  for (const std::int64_t axis : axes) {
    require(std::ranges::count(found, place(axis, rank)) == 0, "an axis must not be named twice");
    found.push_back(place(axis, rank));
  }
  return found;
}

void Call::require(bool holds, std::string_view rule) {
  if (!holds) reject(std::string(rule));
}

void Call::refuse(std::string_view feature) {
  throw Error(ErrorCode::kUnsupported, std::string(feature) + " is not supported");
}

Tensor along(Tensor x, int axis, int rank) {
  Integers shape(rank, 1);
  shape[axis] = x.size();
  return reshape(std::move(x), shape);
}

std::int64_t extent_of(const Shape& shape, int first, int end) {
  return element_count({shape.begin() + first, shape.begin() + end});
}

}  // namespace sinter::onnx
