#include "onnx/value.h"

#include <cmath>

#include "ir/interpreter/element.h"
#include "sinter/creation.h"

namespace sinter::onnx {

Tensor Value::on(Device device) const {
  if (tensor.defined() && tensor.device() == device) return tensor;
  const std::optional<long double> number = known_number();
  return number && !std::isnan(*number) ? full(shape, *number, dtype, device)
                                        : sinter::tensor(*known, shape, dtype, device);
}

std::vector<long double> Value::numbers() const {
  constexpr std::int64_t kMostNumbers = std::int64_t{1} << 26;  // They take 1 GiB.
  if (element_count(shape) > kMostNumbers) {
    throw Error(ErrorCode::kUnsupported, "it needs over 2^26 elements on the host, which is not supported");
  }
  Bytes read;
  if (!known) {
    read.resize(tensor.size() * item_size(dtype));
    tensor.read(dtype, read);
  }
  std::vector<long double> all(element_count(shape));
  for (std::size_t i = 0; i < all.size(); ++i)
    all[i] = decode_element(load_element(known ? *known : read, i, dtype), dtype);
  return all;
}

std::optional<long double> Value::known_number() const {
  return known && element_count(shape) == 1 ? std::optional(numbers()[0]) : std::nullopt;
}

}  // namespace sinter::onnx
