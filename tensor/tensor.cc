#include "sinter/tensor.h"

#include <cstring>
#include <sstream>

#include "ir/interpreter/element.h"
#include "runtime/loans.h"
#include "tensor/service.h"

namespace sinter {
namespace {

void cast_on_host(ByteView source, DType from, std::span<std::byte> destination, DType to) {
  const std::size_t size = item_size(to);
  for (std::size_t i = 0; i < destination.size() / size; ++i) {
    const std::uint64_t bits = cast_element(load_element(source, i, from), from, to);
    std::memcpy(&destination[i * size], &bits, size);
  }
}

}  // namespace

Tensor::Tensor(const Tensor& other) noexcept : value_(other.value_) {
  if (value_ != nullptr) value_->retain();
}

void Tensor::release() noexcept { value_->release(); }

const Shape& Tensor::shape() const { return LazyValue::of(*this).shape; }

DType Tensor::dtype() const { return LazyValue::of(*this).dtype; }

Device Tensor::device() const { return LazyValue::of(*this).device.device(); }

Tensor Tensor::to(Device device, Location location) const {
  if (device == this->device()) return *this;
  DeviceContext::open(device);  // A device that is not there is reported before any work is done.
  Bytes bytes = host_vector<std::byte>(size() * item_size(dtype()), location);
  read(dtype(), bytes, location);
  return upload(bytes, dtype(), shape(), device);
}

void Tensor::fail(ErrorCode code, std::string_view problem, Location location) const {
  std::ostringstream text;
  text << problem << "; given " << dtype() << ' ' << shape() << at_location(location);
  throw Error(code, text.str());
}

void Tensor::read(DType dtype, std::span<std::byte> destination, Location location) const {
  if (!is_valid(dtype)) {
    fail(ErrorCode::kInvalidArgument, "read: " + std::to_string(static_cast<int>(dtype)) + " is not a dtype", location);
  }
  if (std::ssize(destination) != size() * item_size(dtype)) {
    std::ostringstream text;
    text << "read: there are " << size() << " elements, and room for "
         << static_cast<double>(destination.size()) / item_size(dtype);
    fail(ErrorCode::kShapeMismatch, text.str(), location);
  }
  if (destination.empty()) return;
  if (value_->traced()) fail(ErrorCode::kTracedValue, std::string("read: ") + kTracedValueProblem, location);

  // The value is stored before it is cast, so its bits do not depend on the type that it is first read as.
  Tensor source = *this;
  evaluate(std::span(&source, 1));
  if (dtype != source.dtype()) {
    source = record(Op::kCast, dtype, shape(), std::span(&source, 1), {}, {.location = location});
    try {
      evaluate(std::span(&source, 1));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kCompilerUnavailable) throw;
      Bytes own = host_vector<std::byte>(size() * item_size(this->dtype()), location);
      read(this->dtype(), own, location);
      cast_on_host(own, this->dtype(), destination, dtype);
      return;
    }
  }
  value_->device.default_stream().download(destination, storage_of(source));
  release_ended_loans();
}

}  // namespace sinter
