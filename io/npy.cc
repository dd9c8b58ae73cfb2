#include "sinter/npy.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "io/file.h"
#include "io/npy_header.h"
#include "sinter/creation.h"
#include "sinter/manipulation.h"

namespace sinter {
namespace {

// Fortran order is row-major order with the axes reversed.
Tensor reverse_axes(Tensor x) {
  std::vector<std::int64_t> axes;
  for (int axis = x.ndim(); axis-- > 0;) axes.push_back(axis);
  return permute_dims(std::move(x), axes);
}

// Between the host's byte order and the file's, in either direction.
void convert_byte_order(std::span<std::byte> bytes, const npy::Header& header) {
  if (header.layout.byte_order == std::endian::native) return;
  const int item = item_size(header.dtype);
  for (auto element = bytes.begin(); element != bytes.end(); element += item) std::reverse(element, element + item);
}

std::vector<std::byte> staging_for(const npy::Header& header, const std::filesystem::path& path) {
  return staging_memory(element_count(header.shape) * item_size(header.dtype), "the array", path);
}

}  // namespace

Tensor load_npy(const std::filesystem::path& path, std::optional<Device> device) {
  const InputFile file(path);
  const npy::Header header = npy::read_header(file);
  std::vector<std::byte> bytes = staging_for(header, path);
  file.read(header.data_offset, bytes);
  convert_byte_order(bytes, header);

  Shape stored_shape = header.shape;
  if (header.layout.fortran_order) std::ranges::reverse(stored_shape);
  Tensor stored = tensor(std::span<const std::byte>(bytes), stored_shape, header.dtype, device);
  return header.layout.fortran_order ? reverse_axes(std::move(stored)) : stored;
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
  (options.fortran_order ? reverse_axes(x) : x).read(x.dtype(), bytes);
  convert_byte_order(bytes, header);
  file.append(bytes);
  file.commit();
}

}  // namespace sinter
