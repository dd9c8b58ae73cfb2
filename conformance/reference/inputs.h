// Inputs for tests, made on the host and uploaded to a device, and ways to read results back.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sinter/operation.h"
#include "sinter/tensor.h"

namespace sinter::conformance {

/// Numbers of any dtype: a long double holds them all exactly.
using Values = std::vector<long double>;

/// A stored tensor of `values`, each rounded to `dtype`. No op is recorded.
Tensor tensor_of(const Values& values, const Shape& shape, DType dtype, std::optional<Device> device = {});
/// The same, of one axis.
Tensor tensor_of(const Values& values, DType dtype);

/// Random elements: floats in (-2, 2), integers over their whole range. The same seed gives the same on every machine.
Values random_values(std::int64_t count, DType dtype, std::uint64_t seed);
/// A stored tensor of those, on the default device.
Tensor random_tensor(const Shape& shape, DType dtype, std::uint64_t seed);
/// The same with elements in [low, high), which are rounded down for an integer dtype.
Tensor random_tensor(const Shape& shape, DType dtype, std::uint64_t seed, double low, double high);

/// The values at which ops on `dtype` tend to go wrong: zeros, extremes, ties, infinities, NaN, and a few plain ones.
Values special_values(DType dtype);

/// Computes the tensor and gives its bytes as they are stored.
Bytes bytes_of(const Tensor& x);
/// Computes the tensor and gives its elements.
Values values_of(const Tensor& x);
/// The elements of dense data.
Values values_of(ByteView data, DType dtype);

}  // namespace sinter::conformance
