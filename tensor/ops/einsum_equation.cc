#include "tensor/ops/einsum_equation.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace sinter {
namespace {

static_assert(kMaxRank <= 'A', "the labels of an ellipsis must not be letters");

// What is written for one operand or for the output.
struct Subscripts {
  // The letters, with the labels of the last `rank` axes of the ellipsis in its place.
  [[nodiscard]] Labels expanded(int rank) const {
    Labels labels = letters;
    for (int label = 0; ellipsis && label < rank; ++label) labels.insert(labels.begin() + *ellipsis, label);
    return labels;
  }

  Labels letters;
  // How many letters come before it.
  std::optional<std::size_t> ellipsis;
};

std::string describe(int label) {
  return label < kMaxRank ? absl::StrFormat("axis %d of the ellipsis", -1 - label) : absl::StrFormat("label %c", label);
}

class Reader {
 public:
  Reader(const Call& call, std::string_view text) : call_(call), text_(text) {}

  [[noreturn]] void fail(ErrorCode code, const std::string& problem) const {
    call_.fail(code, absl::StrFormat("in \"%s\", %s", absl::CHexEscape(text_), problem));
  }

  [[nodiscard]] Subscripts subscripts(const std::string& part) const {
    Subscripts result;
    for (std::size_t at = 0; at < part.size(); ++at) {
      if (absl::ascii_isalpha(part[at])) {
        result.letters.push_back(part[at]);
      } else if (part.compare(at, 3, "...") == 0) {
        if (result.ellipsis) fail(ErrorCode::kInvalidArgument, "a term has more than one ellipsis");
        result.ellipsis = result.letters.size();
        at += 2;
      } else if (part[at] != ' ') {
        fail(ErrorCode::kInvalidArgument,
             absl::StrFormat("'%s' is neither a letter nor part of an ellipsis", absl::CHexEscape(part.substr(at, 1))));
      }
    }
    return result;
  }

  [[nodiscard]] Labels input(const std::string& part, const Tensor& operand, std::size_t number) const {
    const Subscripts given = subscripts(part);
    const std::int64_t unnamed = operand.ndim() - std::ssize(given.letters);
    if (unnamed < 0 || (unnamed > 0 && !given.ellipsis)) {
      fail(ErrorCode::kShapeMismatch,
           absl::StrFormat("operand %d has %d labels for %d axes", number, given.letters.size(), operand.ndim()));
    }
    return given.expanded(static_cast<int>(unnamed));
  }

  // Broadcasts the extents so far with those of one more operand. A diagonal does not broadcast.
  void merge_extents(ByLabel& extents, const Labels& labels, const Shape& shape, std::size_t number) const {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const int label = labels[axis];
      const std::int64_t first = shape[std::ranges::find(labels, label) - labels.begin()];
      if (first != shape[axis]) {
        fail(ErrorCode::kShapeMismatch, absl::StrFormat("%s is repeated in operand %d with the extents %d and %d",
                                                        describe(label), number, first, shape[axis]));
      }
      if (extents[label] == 1) extents[label] = first;
      if (first != 1 && first != extents[label]) {
        fail(ErrorCode::kShapeMismatch, absl::StrFormat("%s has extent %d in operand %d, and %d in an earlier one",
                                                        describe(label), first, number, extents[label]));
      }
    }
  }

  // `uses` counts the axes of the operands that have each label.
  [[nodiscard]] Subscripts output(const std::string& part, const ByLabel& uses) const {
    Subscripts given = subscripts(part);
    for (const int label : given.letters) {
      if (uses[label] == 0) fail(ErrorCode::kInvalidArgument, "no operand has the output's " + describe(label));
      if (std::ranges::count(given.letters, label) > 1) {
        fail(ErrorCode::kInvalidArgument, "the output repeats " + describe(label));
      }
    }
    return given;
  }

 private:
  const Call& call_;
  std::string text_;
};

Subscripts implicit_output(const ByLabel& uses) {
  Subscripts output{.ellipsis = 0};
  for (int label = 'A'; label <= 'z'; ++label) {
    if (uses[label] == 1) output.letters.push_back(label);
  }
  return output;
}

}  // namespace

EinsumEquation::EinsumEquation(const Call& call, std::string_view text, std::span<const Tensor> operands) {
  const Reader reader(call, text);
  const std::vector<std::string> sides = absl::StrSplit(std::string(text), "->");
  if (sides.size() > 2) reader.fail(ErrorCode::kInvalidArgument, "there is more than one ->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != operands.size()) {
    reader.fail(ErrorCode::kInvalidArgument,
                absl::StrFormat("there are %d terms for %d operands", terms.size(), operands.size()));
  }

  extents.fill(1);
  ByLabel uses{};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    inputs.push_back(reader.input(terms[i], operands[i], i));
    reader.merge_extents(extents, inputs.back(), operands[i].shape(), i);
    for (const int label : inputs.back()) ++uses[label];
  }
  const auto ellipsis_rank = static_cast<int>(std::ranges::find(uses, 0) - uses.begin());
  output = (sides.size() == 2 ? reader.output(sides[1], uses) : implicit_output(uses)).expanded(ellipsis_rank);
  call.check_shape(shape_of(output));
}

Shape EinsumEquation::shape_of(const Labels& labels) const {
  Shape shape;
  for (const int label : labels) shape.push_back(extents[label]);
  return shape;
}

}  // namespace sinter
