#include "fusers/cublaslt/library.h"

#include <dlfcn.h>

#include <optional>
#include <string>

#include "runtime/cuda/driver.h"
#include "sinter/error.h"

namespace sinter::cublaslt {
namespace {

// The major versions whose interface is the one that is declared, newest first.
constexpr int kVersions[] = {13, 12};

// The newest major version of CUDA that the driver runs, or 0 if there is no driver.
int driver_version() {
  try {
    int version = 0;
    cuda::Entry<int*>("cuDriverGetVersion")(&version);
    return version / 1000;
  } catch (const Error&) {
    return 0;
  }
}

std::optional<Library> open_version(int version) {
  void* file = dlopen(("libcublasLt.so." + std::to_string(version)).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (file == nullptr) return std::nullopt;
  bool is_whole = true;
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(file, name));
    is_whole &= function != nullptr;
  };
  Library found{};
  find(found.status_name, "cublasLtGetStatusName");
  find(found.create, "cublasLtCreate");
  find(found.create_product, "cublasLtMatmulDescCreate");
  find(found.set_product, "cublasLtMatmulDescSetAttribute");
  find(found.destroy_product, "cublasLtMatmulDescDestroy");
  find(found.create_layout, "cublasLtMatrixLayoutCreate");
  find(found.set_layout, "cublasLtMatrixLayoutSetAttribute");
  find(found.destroy_layout, "cublasLtMatrixLayoutDestroy");
  find(found.create_preference, "cublasLtMatmulPreferenceCreate");
  find(found.set_preference, "cublasLtMatmulPreferenceSetAttribute");
  find(found.destroy_preference, "cublasLtMatmulPreferenceDestroy");
  find(found.suggest, "cublasLtMatmulAlgoGetHeuristic");
  find(found.matmul, "cublasLtMatmul");
  return is_whole ? std::optional(found) : std::nullopt;
}

std::optional<Library> open_newest() {
  for (const int version : kVersions) {
    if (version > driver_version()) continue;
    if (std::optional<Library> found = open_version(version)) return found;
  }
  return std::nullopt;
}

}  // namespace

const Library* library() {
  static const std::optional<Library> loaded = open_newest();
  return loaded ? &*loaded : nullptr;
}

}  // namespace sinter::cublaslt
