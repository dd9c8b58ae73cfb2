// Reading and writing NumPy's .npy files.
#pragma once

#include <bit>
#include <filesystem>
#include <optional>

#include "sinter/device.h"
#include "sinter/export.h"
#include "sinter/settings.h"
#include "sinter/tensor.h"

namespace sinter {

/// How a file stores its elements. The array that NumPy loads is the same whatever it says.
struct SaveNpyOptions {
  /// Whether the first axis varies fastest, rather than the last.
  bool fortran_order = false;
  std::endian byte_order = std::endian::little;
};

/// Copies the file's array, in any layout, to `device`. Throws `kIo` if the file cannot be read, `kBadFile` if it is
/// not valid, and `kUnsupported` if Sinter lacks its dtype. A boolean's byte is true unless it is 0.
SINTER_API Tensor load_npy(const std::filesystem::path& path, std::optional<Device> device = {});

/// Computes the tensor and writes it. An earlier file at `path` is replaced only once the new one is whole, so it
/// survives any failure. Throws `kUnsupported` for bf16, which NumPy lacks.
SINTER_API void save_npy(const std::filesystem::path& path, const Tensor& x, SaveNpyOptions options = {});

}  // namespace sinter
