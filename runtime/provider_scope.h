// Keeping providers from calling back into the service, which holds its locks or waits for them while their code runs.
#pragma once

#include <string>
#include <utility>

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

}  // namespace sinter
