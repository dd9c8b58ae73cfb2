#include "conformance/operands.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tensor/library_hooks.h"

namespace sinter::conformance {
namespace {

// docs/math.md bounds the error of the circular functions up to here.
constexpr long double kGreatestAngle = 1e5;

// As many axes as the backend allows. Only the first, the middle one and the last are longer than 1.
Trial greatest_rank(int rank) {
  Trial trial{.name = "the greatest rank", .axis = rank / 2};
  trial.shape.resize(rank, 1);
  for (const auto& [axis, extent] : {std::pair{0, 2}, {rank / 2, 3}, {rank - 1, 5}}) trial.shape[axis] = extent;
  trial.reduced = 1 | (std::int64_t{1} << (rank - 1));
  return trial;
}

View view_of(const Shape& shape, Layout layout, int number) {
  View view{shape, contiguous_strides(shape), 3};
  const std::size_t rank = shape.size();
  if (layout == Layout::kTransposed && rank >= 2) {
    Shape swapped = shape;
    swapped[rank - 2] = shape[rank - 1];
    swapped[rank - 1] = shape[rank - 2] + 1;
    view.strides = contiguous_strides(swapped);
    std::swap(view.strides[rank - 2], view.strides[rank - 1]);
    return view;
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    view.strides[axis] *= axis == 0 && number > 0 ? 0 : -2;
    view.offset -= view.strides[axis] * (shape[axis] - 1);
  }
  return view;
}

void mix_in_special_values(Values& values, int number, DType dtype, Domain domain) {
  Values specials = special_values(dtype);
  if (domain == Domain::kTerms && is_floating(dtype)) {
    // They are far apart, so that most results meet none and some meet one.
    const Values rare = {NAN, HUGE_VAL, -0.0, -HUGE_VAL};
    for (std::size_t i = 0; i < rare.size(); ++i) values[(i * values.size() / 5 + number) % values.size()] = rare[i];
    return;
  }
  if (domain == Domain::kAngles) {
    std::erase_if(specials, [](long double angle) { return std::isfinite(angle) && std::abs(angle) > kGreatestAngle; });
  }
  const std::size_t count = specials.size();
  for (std::size_t i = 0; i < std::min(values.size(), count * count); ++i) {
    values[i] = specials[number == 0 ? i % count : i / count];
  }
}

}  // namespace

std::vector<Trial> trials_for(const Capabilities& declared) {
  // The extents are odd, so that every vector and tile has a remainder. 41 squared holds each pair of special values.
  std::vector<Trial> trials = {
      {.name = "special values", .shape = {41, 41}, .axis = 1, .reduced = 0b10, .has_special_values = true},
      {.name = "odd shapes", .shape = {3, 5, 37}, .axis = 1, .reduced = 0b101, .keeps_axes = true},
      {.name = "a long axis", .shape = {2, 1031}, .axis = 1, .reduced = 0b11},
      {.name = "transposed views", .shape = {3, 7, 19}, .axis = 0, .reduced = 0b010, .layout = Layout::kTransposed},
      {.name = "scattered views", .shape = {3, 7, 19}, .axis = 2, .reduced = 0b100, .layout = Layout::kScattered},
      {.name = "no axes"},
  };
  if (declared.max_rank > 0) trials.push_back(greatest_rank(std::min(declared.max_rank, kMaxRank)));
  return trials;
}

Tensor Operands::get(int number, DType dtype, const Shape& shape, Domain domain) {
  if (!trial_->has_special_values && domain != Domain::kPositions) domain = Domain::kAnything;
  Tensor& made = made_[{number, dtype, to_string(shape), domain}];
  if (!made.defined()) {
    const bool is_view = trial_->layout != Layout::kDense && capabilities(device_).ops.contains(Op::kView, dtype);
    made = is_view ? view(number, dtype, shape, domain) : stored(number, dtype, shape, domain);
  }
  return made;
}

Tensor Operands::view(int number, DType dtype, const Shape& shape, Domain domain) const {
  const View map = view_of(shape, trial_->layout, number);
  std::int64_t last = map.offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    last += std::max<std::int64_t>(map.strides[axis], 0) * (shape[axis] - 1);
  }
  Node node{.op = Op::kView, .dtype = dtype, .shape = shape, .attributes = {map.offset}};
  for (const std::int64_t stride : map.strides) node.attributes.push_back(stride);
  Tensor source = stored(number, dtype, {last + 1}, domain);
  return hooks::record_primitive(node, {&source, 1}, device_);
}

Tensor Operands::integers(const Values& values, const Shape& shape) const {
  return tensor_of(values, shape, i64, device_);
}

Tensor Operands::stored(int number, DType dtype, const Shape& shape, Domain domain) const {
  Values values = random_values(element_count(shape), dtype, number + 1);
  if (domain == Domain::kPositions) {
    for (long double& value : values) value = std::abs(value);
  } else if (trial_->has_special_values) {
    mix_in_special_values(values, number, dtype, domain);
  }
  return tensor_of(values, shape, dtype, device_);
}

}  // namespace sinter::conformance
