// Launches that have been noted down, and not yet enqueued.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "sinter/export.h"
#include "sinter/operation.h"

namespace sinter {

class SINTER_API LoadedKernel;

/// It owns the arguments, and not the kernels.
class LaunchList {
 public:
  /// What `Queue::launch` takes.
  struct Launch {
    bool operator==(const Launch& other) const {
      return kernel == other.kernel && groups == other.groups && same_bytes(arguments, other.arguments);
    }

    const LoadedKernel* kernel;
    std::uint32_t groups;
    ByteView arguments;
  };

  void add(const LoadedKernel& kernel, std::uint32_t groups, ByteView arguments) {
    kernels_.push_back(&kernel);
    extents_.push_back({arguments_.size(), arguments.size(), groups});
    arguments_.insert(arguments_.end(), arguments.begin(), arguments.end());
  }

  /// Keeps the capacity.
  void clear() {
    kernels_.clear();
    extents_.clear();
    arguments_.clear();
  }

  [[nodiscard]] std::size_t size() const { return kernels_.size(); }
  [[nodiscard]] const std::vector<const LoadedKernel*>& kernels() const { return kernels_; }

  [[nodiscard]] Launch operator[](std::size_t index) const {
    const auto [offset, bytes, groups] = extents_[index];
    return {kernels_[index], groups, ByteView(arguments_).subspan(offset, bytes)};
  }

  friend bool operator==(const LaunchList& a, const LaunchList& b) {
    return same_bytes(a.arguments_, b.arguments_) && a.extents_ == b.extents_ && a.kernels_ == b.kernels_;
  }

 private:
  struct Extent {
    friend bool operator==(const Extent&, const Extent&) = default;

    std::size_t offset;
    std::size_t bytes;
    std::uint32_t groups;
  };

  // The standard library compares `std::byte`s one at a time.
  static bool same_bytes(ByteView a, ByteView b) {
    return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
  }

  std::vector<const LoadedKernel*> kernels_;
  std::vector<Extent> extents_;
  Bytes arguments_;
};

}  // namespace sinter
