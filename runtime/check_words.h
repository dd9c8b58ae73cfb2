// The words that kernels set when an index is out of range.
#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/backend.h"

namespace sinter {

/// A pool of 32-bit words in mapped memory, so that looking at one needs no download. It may be used from any thread.
class CheckWords {
 public:
  explicit CheckWords(Backend& backend) : backend_(&backend) {}

  /// A word that is zero.
  MappedMemory acquire();
  /// Takes back a word that no pending work can write, and says whether it was set.
  bool release(MappedMemory word);

 private:
  Backend* backend_;
  std::mutex mutex_;
  std::vector<MappedMemory> free_;
};

}  // namespace sinter
