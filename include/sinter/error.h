// The one exception type that Sinter throws.
#pragma once

#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>

#include "sinter/export.h"

namespace sinter {

/// The place in the caller's source where an op was recorded.
using Location = std::source_location;

/// What kind of thing went wrong. The message says which op, file or device.
enum class ErrorCode : std::uint8_t {
  kInvalidArgument,      ///< An axis, a setting or another argument is not allowed.
  kShapeMismatch,        ///< The operands' shapes do not fit the op or each other.
  kDTypeMismatch,        ///< The op is not defined for the operands' dtypes.
  kDeviceMismatch,       ///< The operands are on different devices.
  kIndexOutOfRange,      ///< An index tensor pointed outside its axis.
  kDuplicateProvider,    ///< A provider of that name is already registered.
  kServiceRunning,       ///< A registry was changed after the first tensor op.
  kProviderFailed,       ///< A provider threw, or made an offer that is not valid.
  kDeviceUnavailable,    ///< The device, or its driver, is not there.
  kDeviceFailure,        ///< The driver reported an error.
  kOutOfMemory,          ///< An allocation failed even after the pools were emptied.
  kUnsupported,          ///< The device cannot do what was asked.
  kCompilerUnavailable,  ///< A kernel must be compiled and libsinter_codegen cannot be loaded.
  kIo,                   ///< A file could not be opened, read or written.
  kBadFile,              ///< A file's contents are not valid.
  kInternal,             ///< A fault in Sinter itself.
  kTracedValue,          ///< A value that stands for any call of a traced function was read, or outlived the trace.
  kDuplicateBackend,     ///< A backend of that name is already registered.
  kDuplicateKernel,      ///< A kernel of that name, op, backend and dtypes is already registered.
  kVersionMismatch,      ///< A provider, a kernel, a backend or a file is for another version of Sinter's interface.
  kMissingProvider,      ///< A saved program needs a provider or a kernel that is not registered.
};

/// Every failure in Sinter.
class SINTER_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace sinter
