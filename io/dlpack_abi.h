// DLPack's header, with the parts of version 1.0 that are missing from an older one such as Debian 12's.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>

#ifndef DLPACK_MAJOR_VERSION
struct DLPackVersion {
  std::uint32_t major;
  std::uint32_t minor;
};

struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace sinter::dlpack {

/// What Sinter exports, whatever the header. A later minor version only adds to the enumerations.
inline constexpr DLPackVersion kVersion{1, 0};
/// `kDLBool`.
inline constexpr std::uint8_t kBoolCode = 6;
/// `DLPACK_FLAG_BITMASK_READ_ONLY`.
inline constexpr std::uint64_t kReadOnlyFlag = 1;

}  // namespace sinter::dlpack
