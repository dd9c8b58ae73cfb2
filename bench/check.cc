#include "bench/check.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>
#include <sstream>
#include <stdexcept>

namespace bench {
namespace {

constexpr std::int64_t kSampleSize = 32;
constexpr double kBf16Rounding = 1.0 / 256;  // The most by which one rounding changes a value.
// Sums of tens of thousands of f32 terms stay within a fifth of this, whatever their order.
constexpr double kF32Tolerance = 5e-5;

Values errors_of(const Values& found, const Values& wanted) {
  const double typical = std::abs(wanted).sum() / static_cast<double>(wanted.size());
  return std::abs(found - wanted) / (std::abs(wanted) + typical);
}

template <typename T>
T element(const std::byte* bytes, std::int64_t position) {
  T value;
  std::memcpy(&value, bytes + static_cast<std::size_t>(position) * sizeof(T), sizeof(T));
  return value;
}

}  // namespace

Positions sequence(std::int64_t first, std::int64_t count, std::int64_t step) {
  Positions positions(static_cast<std::size_t>(count));
  for (std::int64_t& position : positions) {
    position = first;
    first += step;
  }
  return positions;
}

Positions sample(std::int64_t count) {
  if (count <= kSampleSize) return sequence(0, count);
  std::mt19937_64 generator(static_cast<std::uint64_t>(count));
  std::uniform_int_distribution<std::int64_t> between(1, count - 2);
  Positions indices(kSampleSize);
  for (std::int64_t& index : indices) index = between(generator);
  indices[0] = 0;
  indices[1] = count - 1;
  return indices;
}

HostTensor::HostTensor(const sinter::Tensor& tensor)
    : dtype_(tensor.dtype()), shape_(tensor.shape()), size_(tensor.size()) {
  if (dtype_ != sinter::bf16 && dtype_ != sinter::f32 && dtype_ != sinter::i32) {
    throw std::logic_error("the check reads only bf16, f32 and i32");
  }
  const auto byte_count = static_cast<std::size_t>(size_ * item_size(dtype_));
  bytes_ = std::make_unique_for_overwrite<std::byte[]>(byte_count);
  tensor.read(dtype_, {bytes_.get(), byte_count});
}

double HostTensor::operator[](std::int64_t position) const {
  if (position < 0 || position >= size_) throw std::runtime_error("a tensor is smaller than the check expects");
  if (dtype_ == sinter::f32) return element<float>(bytes_.get(), position);
  if (dtype_ == sinter::i32) return element<std::int32_t>(bytes_.get(), position);
  return std::bit_cast<float>(std::uint32_t{element<std::uint16_t>(bytes_.get(), position)} << 16U);
}

Values HostTensor::operator[](const Positions& positions) const {
  Values values(positions.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = (*this)[positions[i]];
  return values;
}

Check::Check(const Tensors& inputs, const Tensors& outputs)
    : tensors_(inputs),
      inputs_(inputs.begin(), inputs.end()),
      outputs_(outputs.begin(), outputs.end()),
      compared_(outputs.size()) {}

void Check::allow_twice_the_error(const Values& rough, const Values& wanted) {
  const double allowed = 2 * errors_of(rough, wanted).max();
  if (std::isnan(allowed) || allowed >= 1)
    throw std::runtime_error("bf16 is too rough for this workload to be checked");
  bf16_roundings_ = static_cast<int>(std::ceil(allowed / kBf16Rounding));
}

void Check::expect(std::size_t output, const Positions& positions, const Values& wanted) {
  const Values found = outputs_.at(output)[positions];
  const double tolerance = outputs_[output].dtype() == sinter::bf16 ? bf16_roundings_ * kBf16Rounding : kF32Tolerance;
  const Values errors = errors_of(found, wanted);
  for (std::size_t i = 0; i < found.size(); ++i) {
    // Inputs that were all zero give NaN here and fail, as they should: such a run shows nothing.
    const double error = errors[i];
    if (std::isnan(error) || error > tolerance) {
      std::ostringstream message;
      message << "wrong result: element " << positions[i] << " of output " << output << ", of shape "
              << outputs_[output].shape() << ", is " << found[i] << " and should be " << wanted[i];
      throw std::runtime_error(message.str());
    }
    worst_error_ = std::max(worst_error_, error);
  }
  compared_[output] = true;
}

void Check::expect_row(std::size_t output, std::int64_t index, const Values& wanted) {
  const auto length = static_cast<std::int64_t>(wanted.size());
  expect(output, sequence(index * length, length), wanted);
}

double Check::worst_error() const {
  if (std::ranges::count(compared_, false) != 0) throw std::logic_error("the workload's check leaves an output out");
  return worst_error_;
}

}  // namespace bench
