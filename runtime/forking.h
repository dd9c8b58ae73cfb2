// A process that was forked after a device was opened. The threads and the drivers that did its parent's work are not
// in it, so it must never wait for them.
#pragma once

#include <pthread.h>

#include "sinter/error.h"

namespace sinter {

/// Only the child's one thread writes it, as it starts.
inline constinit bool is_forked = false;

/// Called as the first device is opened.
inline void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
}

inline void refuse_if_forked() {
  if (!is_forked) return;
  throw Error(ErrorCode::kDeviceUnavailable,
              "this process was forked from one that had opened a device, and cannot use any: fork before the first "
              "tensor is made, or exec a new program");
}

}  // namespace sinter
