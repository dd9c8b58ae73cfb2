// Loading libcuda, and turning its statuses into errors.
#include "runtime/cuda/driver.h"

#include <dlfcn.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "sinter/error.h"

namespace sinter::cuda {
namespace {

void* open_library() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error(ErrorCode::kDeviceUnavailable, absl::StrCat("NVIDIA's driver cannot be loaded (", dlerror(), ")"));
  }
  return library;
}

/// `describer` is cuGetErrorName or cuGetErrorString, which work even when cuInit has failed.
const char* describe(const char* describer, Status status) {
  const char* text = nullptr;
  Entry<Status, const char**>(describer).unchecked(status, &text);
  return text != nullptr ? text : "unknown";
}

}  // namespace

void* driver_symbol(const char* name) {
  static void* const library = open_library();
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) {
    throw Error(ErrorCode::kDeviceUnavailable, absl::StrCat("NVIDIA's driver is too old: it has no ", name));
  }
  return symbol;
}

void fail(Status status, std::string_view action, std::string_view detail) {
  throw Error(status == Status::kOutOfMemory ? ErrorCode::kOutOfMemory : ErrorCode::kDeviceFailure,
              absl::StrCat(std::string(action), " failed: ", describe("cuGetErrorString", status), " (",
                           describe("cuGetErrorName", status), ", ", static_cast<int>(status), ")",
                           detail.empty() ? "" : "\n", std::string(detail)));
}

const Driver& driver() {
  static const Driver initialized = [] {
    const Driver loaded;
    loaded.init(0);
    return loaded;
  }();
  return initialized;
}

}  // namespace sinter::cuda
