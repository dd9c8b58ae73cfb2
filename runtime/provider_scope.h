// Calling providers' code. It may throw anything, and must not call back into the service, which holds its locks or
// waits for it.
#pragma once

#include <string>
#include <utility>

#include "runtime/failure.h"
#include "sinter/error.h"

namespace sinter {

/// While it lives, this thread may be running a provider's code.
class ProviderScope {
 public:
  /// `place` has static storage, and ends the sentence "tensors cannot be used ...".
  explicit ProviderScope(const char* place) : outer_(std::exchange(current(), place)) {}
  ProviderScope(const ProviderScope&) = delete;
  ProviderScope& operator=(const ProviderScope&) = delete;
  ~ProviderScope() { current() = outer_; }

  /// Comes first in whatever makes, computes or waits for a tensor, where it turns a deadlock into an error.
  static void check_outside() {
    if (current() == nullptr) return;
    throw Error(ErrorCode::kProviderFailed, std::string("tensors cannot be made, computed or waited for ") + current());
  }

 private:
  static const char*& current() {
    static constinit thread_local const char* place = nullptr;
    return place;
  }

  const char* outer_;
};

/// Calls `code` in a `ProviderScope`. What it throws becomes `kProviderFailed`, unless it is an `Error`.
template <typename Code>
auto with_providers(const char* place, const Code& code) {
  const ProviderScope scope(place);
  try {
    return code();
  } catch (...) {
    throw Error(*current_failure(ErrorCode::kProviderFailed));
  }
}

/// The same for code that is `part` of one provider's work, which the error then names.
template <typename Code>
auto with_provider(const std::string& provider, const char* part, const char* place, const Code& code) {
  try {
    return with_providers(place, code);
  } catch (const Error& error) {
    throw Error(error.code(), part + (" of provider '" + provider) + "' failed: " + error.what());
  }
}

/// The place of all that comes before a plan runs.
inline constexpr const char* kWhilePlanning = "inside a provider, a fuser or an operation that is being planned";

}  // namespace sinter
