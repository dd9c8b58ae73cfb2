#include "runtime/compiler.h"

#include <dlfcn.h>

#include <filesystem>
#include <mutex>

namespace sinter {
namespace {

constinit std::mutex loading_mutex;
constinit CompileEntry loaded_entry = nullptr;

// Where the compiler is if it lies beside the file that holds this code, or empty if that file is not known.
std::string path_beside_this_library() {
  Dl_info self{};
  if (dladdr(&loading_mutex, &self) == 0 || self.dli_fname == nullptr) return {};
  // For a program that was found through PATH there is no folder, and the current one must not stand in for it.
  const std::filesystem::path folder = std::filesystem::path(self.dli_fname).parent_path();
  return folder.empty() ? "" : folder / codegen_library_name();
}

// The library is never unloaded. A failure is not remembered, so the library can be put in place later.
CompileEntry load_compiler() {
  const std::lock_guard lock(loading_mutex);
  if (loaded_entry != nullptr) return loaded_entry;
  std::string reasons;
  for (const std::string& path : {path_beside_this_library(), codegen_library_name()}) {
    if (path.empty()) continue;
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library != nullptr) loaded_entry = reinterpret_cast<CompileEntry>(dlsym(library, kCompileEntryName));
    if (loaded_entry != nullptr) return loaded_entry;
    if (const char* reason = dlerror()) reasons += std::string("\n  ") + reason;
  }
  throw Error(ErrorCode::kCompilerUnavailable, std::string("a kernel is in no cache and must be compiled, but ") +
                                                   codegen_library_name() +
                                                   " cannot be loaded; it belongs beside libsinter:" + reasons);
}

}  // namespace

KernelBinary compile_kernel(const Target& target, ByteView description) {
  const Bytes request =
      encode(CompileRequest{std::string(build_id()), target, Bytes(description.begin(), description.end())});
  std::string reply;
  const CompileReply keep_reply = [](void* context, const void* data, std::size_t size) {
    static_cast<std::string*>(context)->assign(static_cast<const char*>(data), size);
  };
  if (!load_compiler()(request.data(), request.size(), keep_reply, &reply)) {
    throw Error(ErrorCode::kInternal, "a kernel could not be compiled: " + reply);
  }
  return decode<KernelBinary>(std::as_bytes(std::span(reply)));
}

}  // namespace sinter
