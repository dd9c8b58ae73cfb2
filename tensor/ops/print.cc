// Printing a tensor as nested lists.
#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "ir/interpreter/element.h"
#include "sinter/creation.h"
#include "sinter/manipulation.h"

namespace sinter {
namespace {

// NumPy's defaults: a tensor of more elements than this shows only three entries at each end of an axis.
constexpr std::int64_t kMostShownInFull = 1000;
constexpr std::int64_t kEdgeEntries = 3;
// A row continues on the next line rather than pass the width of a narrow terminal.
constexpr std::size_t kLineWidth = 80;
constexpr std::string_view kPrefix = "tensor(";

// The part of the tensor that is shown. Only that part is computed and read.
Tensor shown_part(Tensor x) {
  if (x.size() <= kMostShownInFull) return x;
  std::vector<std::int64_t> edges(2 * kEdgeEntries);
  for (std::int64_t i = 0; i < 2 * kEdgeEntries; ++i) edges[i] = i < kEdgeEntries ? i : i - 2 * kEdgeEntries;
  const Tensor indices = tensor(edges, {2 * kEdgeEntries}, x.device());
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape()[axis] > 2 * kEdgeEntries) x = take(x, indices, axis);
  }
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
    const Tensor shown = shown_part(x);
    shown_shape_ = shown.shape();
    Bytes data(shown.size() * item_size(x.dtype()));
    shown.read(x.dtype(), data);
    for (std::int64_t i = 0; i < shown.size(); ++i) {
      entries_.push_back(format_element(load_element(data, i, x.dtype()), x.dtype(), precision));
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
