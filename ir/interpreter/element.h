// Single elements on the host: between the bits that are stored and the numbers that they stand for.
#pragma once

#include <cstddef>
#include <cstdint>

#include "sinter/dtype.h"
#include "sinter/operation.h"

namespace sinter {

/// The value of the element whose stored form is the low bytes of `bits`. A long double holds every one exactly.
long double decode_element(std::uint64_t bits, DType dtype);

/// The element nearest to `value`, rounded once. For an integer dtype it is truncated and saturates, NaN giving 0.
std::uint64_t encode_element(long double value, DType dtype);

/// The value of an integer or boolean element.
std::int64_t decode_integer(std::uint64_t bits, DType dtype);

/// The element of an integer dtype that equals `value` modulo the dtype's range.
std::uint64_t wrap_integer(std::uint64_t value, DType dtype);

/// The element of `to` that `astype` makes of one of `from`.
std::uint64_t cast_element(std::uint64_t bits, DType from, DType to);

/// The bits of element `index` of dense data.
std::uint64_t load_element(ByteView data, std::size_t index, DType dtype);

/// Adds an element to the end of dense data.
void append_element(Bytes& data, std::uint64_t bits, DType dtype);

}  // namespace sinter
