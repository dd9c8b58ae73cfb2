#include "sinter/npy.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "io/file.h"
#include "io/npy_header.h"
#include "sinter/creation.h"

namespace sinter {
namespace {

// Between the host's byte order and the file's, in either direction.
void convert_byte_order(std::span<std::byte> bytes, const npy::Header& header) {
  if (header.layout.byte_order == std::endian::native) return;
  const int item = item_size(header.dtype);
  for (auto element = bytes.begin(); element != bytes.end(); element += item) std::reverse(element, element + item);
}

std::vector<std::byte> staging_for(const npy::Header& header, const std::filesystem::path& path) {
  return staging_memory(element_count(header.shape) * item_size(header.dtype), "the array", path);
}

// Fortran order is row-major order with the axes reversed. The host does it, so that no kernel has to be compiled.
std::vector<std::byte> reverse_axes(std::span<const std::byte> bytes, const Shape& shape, const npy::Header& header,
                                    const std::filesystem::path& path) {
  std::vector<std::byte> reversed = staging_for(header, path);
  const std::int64_t item = item_size(header.dtype);
  const Strides strides = contiguous_strides(shape);
  Shape position;
  position.resize(shape.size(), 0);
  std::int64_t source = 0;
  for (auto next = reversed.begin(); next != reversed.end(); next += item) {
    std::copy_n(bytes.begin() + (source * item), item, next);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      source += strides[axis];
      if (++position[axis] < shape[axis]) break;
      source -= std::exchange(position[axis], 0) * strides[axis];
    }
  }
  return reversed;
}

}  // namespace

Tensor load_npy(const std::filesystem::path& path, std::optional<Device> device) {
  const InputFile file(path);
  const npy::Header header = npy::read_header(file);
  std::vector<std::byte> bytes = staging_for(header, path);
  file.read(header.data_offset, bytes);
  convert_byte_order(bytes, header);

  if (header.layout.fortran_order) {
    Shape stored_shape = header.shape;
    std::ranges::reverse(stored_shape);
    bytes = reverse_axes(bytes, stored_shape, header, path);
  }
  return tensor(std::span<const std::byte>(bytes), header.shape, header.dtype, device);
}

void save_npy(const std::filesystem::path& path, const Tensor& x, SaveNpyOptions options) {
  if (!x.defined()) {
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("cannot save an undefined tensor to '", path.string(), "'"));
  }
  if (x.dtype() == bf16) {
    throw Error(ErrorCode::kUnsupported,
                absl::StrCat("cannot save bf16 to '", path.string(),
                             "': NumPy has no such dtype; astype(x, f32) loses nothing, and safetensors has bf16"));
  }
  const npy::Header header{.dtype = x.dtype(), .shape = x.shape(), .layout = options};
  const std::string start = npy::format_header(header);
  AtomicOutputFile file(path);
  file.append(std::as_bytes(std::span(start)));

  std::vector<std::byte> bytes = staging_for(header, path);
  x.read(x.dtype(), bytes);
  if (options.fortran_order) bytes = reverse_axes(bytes, x.shape(), header, path);
  convert_byte_order(bytes, header);
  file.append(bytes);
  file.commit();
}

}  // namespace sinter
