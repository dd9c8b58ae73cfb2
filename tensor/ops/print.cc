// Printing a tensor as nested lists.
#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "ir/interpreter/element.h"
#include "sinter/creation.h"
#include "sinter/eval.h"
#include "sinter/manipulation.h"

namespace sinter {
namespace {

// NumPy's defaults: a tensor of more elements than this shows only three entries at each end of an axis.
constexpr std::int64_t kMostShownInFull = 1000;
constexpr std::int64_t kEdgeEntries = 3;
// A row continues on the next line rather than pass the width of a narrow terminal.
constexpr std::size_t kLineWidth = 80;
constexpr std::string_view kPrefix = "tensor(";

// The part of a large tensor that is shown. Only that part is computed and read.
Tensor shown_part(Tensor x) {
  std::vector<std::int64_t> edges(2 * kEdgeEntries);
  for (std::int64_t i = 0; i < 2 * kEdgeEntries; ++i) edges[i] = i < kEdgeEntries ? i : i - 2 * kEdgeEntries;
  const Tensor indices = tensor(edges, {2 * kEdgeEntries}, x.device());
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape()[axis] > 2 * kEdgeEntries) x = take(x, indices, axis);
  }
  return x;
}

// The same, or all of it if there is no compiler to cut that part out.
Tensor readable_part(const Tensor& x) try {
  const Tensor shown = shown_part(x);
  eval(shown);
  return shown;
} catch (const Error& error) {
  if (error.code() != ErrorCode::kCompilerUnavailable) throw;
  return x;
}

std::string format_element(std::uint64_t bits, DType dtype, int precision) {
  if (dtype == boolean) return bits != 0 ? "true" : "false";
  if (is_integer(dtype)) return std::to_string(decode_integer(bits, dtype));
  const std::string text = absl::StrFormat("%.*g", precision, static_cast<double>(decode_element(bits, dtype)));
  return text == "-nan" ? "nan" : text;
}

class Printer {
 public:
  Printer(const Tensor& x, int precision) : shape_(x.shape()) {
    const Tensor part = x.size() > kMostShownInFull ? readable_part(x) : x;
    Bytes data(part.size() * item_size(x.dtype()));
    part.read(x.dtype(), data);
    for (const std::int64_t extent : shape_) {
      shown_shape_.push_back(x.size() > kMostShownInFull ? std::min(extent, 2 * kEdgeEntries) : extent);
    }
    for (std::int64_t i = 0; i < element_count(shown_shape_); ++i) {
      const std::uint64_t bits = load_element(data, position_in(part.shape(), i), x.dtype());
      entries_.push_back(format_element(bits, x.dtype(), precision));
      width_ = std::max(width_, entries_.back().size());
    }
  }

  // Appends the next list along `axis`, or past the last axis the next entry. The depth is at most the rank.
  void append(std::string& text, std::size_t axis) {  // NOLINT(misc-no-recursion)
    if (axis == shape_.size()) {
      const std::string& entry = entries_[next_++];
      text.append(width_ - entry.size(), ' ').append(entry);
      return;
    }
    text += '[';
    for (std::int64_t i = 0; i < shown_shape_[axis]; ++i) {
      if (i > 0) separate(text, axis);
      if (i == kEdgeEntries && shown_shape_[axis] < shape_[axis]) separate(text += "...", axis);
      append(text, axis + 1);
    }
    text += ']';
  }

 private:
  // Where shown entry number `entry` is among elements of `shape`, which is the tensor's or that of the shown part.
  [[nodiscard]] std::int64_t position_in(const Shape& shape, std::int64_t entry) const {
    std::int64_t position = 0;
    std::int64_t stride = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const std::int64_t i = entry % shown_shape_[axis];
      position += stride * (i < kEdgeEntries ? i : i + shape[axis] - shown_shape_[axis]);
      entry /= shown_shape_[axis];
      stride *= shape[axis];
    }
    return position;
  }

  // Rows go on lines of their own, and matrices have a blank line between them.
  void separate(std::string& text, std::size_t axis) const {
    text += ',';
    const std::size_t axes_within = shape_.size() - axis - 1;
    const std::size_t column = text.size() - (text.rfind('\n') + 1);
    if (axes_within == 0 && column + width_ + 2 <= kLineWidth) {
      text += ' ';
    } else {
      text.append(axes_within > 1 ? 2 : 1, '\n').append(kPrefix.size() + axis + 1, ' ');
    }
  }

  Shape shape_;
  Shape shown_shape_;
  std::vector<std::string> entries_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  std::string text(kPrefix);
  if (tensor.size() == 0) {
    text += "[]";
  } else {
    Printer(tensor, static_cast<int>(out.precision())).append(text, 0);
  }
  return out << text << ", dtype=" << tensor.dtype() << ", shape=" << tensor.shape() << ')';
}

}  // namespace sinter
