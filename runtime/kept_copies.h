// Values that steps have made from a buffer, which stay with it so that later runs can skip those steps.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/expendable_buffers.h"
#include "runtime/submission.h"
#include "sinter/operation.h"

namespace sinter {

/// The result of a step that has a `Step::keep_as`.
struct KeptCopy {
  std::shared_ptr<Buffer> buffer;
  /// The run that writes it. Null once that is known to have done so.
  std::shared_ptr<Submission> maker;
};

/// Those of one buffer. Only runs use them, and runs that share a buffer are not enqueued at the same moment.
///
/// `sources` are a step's inputs, of which there is at least one. A copy is kept with the largest, until its device
/// runs out of memory.
class KeptCopies {
 public:
  /// It has no buffer if there is none, or if the run that was to write it is known to have failed.
  static KeptCopy find(const Bytes& key, std::span<Buffer* const> sources);
  /// Does nothing if a source is borrowed, since its owner may change it. A buffer that has far more copies than a
  /// model could use loses its oldest.
  static void add(const Bytes& key, std::span<Buffer* const> sources, KeptCopy copy);

  /// Disowns every copy that was made from the buffer, because it is being overwritten.
  void clear() { *this = {}; }

 private:
  struct Entry {
    [[nodiscard]] bool is_for(const Bytes& other_key, std::span<Buffer* const> buffers) const;

    Bytes key;
    std::vector<std::weak_ptr<const void>> sources;
    std::unique_ptr<ExpendableBuffers::Claim> copy;
    std::int64_t bytes = 0;
    /// As in `KeptCopy`.
    std::shared_ptr<Submission> maker;
  };

  /// Stands for the buffer's present contents. Unlike an address, it cannot recur while an entry refers to it.
  std::shared_ptr<const void> identity_;
  std::vector<Entry> entries_;
};

}  // namespace sinter
