// Copies of a buffer's value in other layouts, which stay with it so that later runs need not make them again.
#pragma once

#include <memory>
#include <vector>

#include "runtime/submission.h"
#include "sinter/operation.h"

namespace sinter {

class Buffer;

/// The result of a step that has a `Step::keep_as`.
struct KeptCopy {
  Bytes key;
  std::shared_ptr<Buffer> buffer;
  /// The run that writes it. Null once that is known to have done so.
  std::shared_ptr<Submission> maker;
};

/// Those of one buffer. Only runs use them, and runs that share a buffer are not enqueued at the same moment.
class KeptCopies {
 public:
  /// Null if there is none, or if the run that was to write it is known to have failed.
  const KeptCopy* find(const Bytes& key);
  /// Takes the place of any copy with the same key.
  void add(KeptCopy copy);
  void clear() { copies_.clear(); }

 private:
  std::vector<KeptCopy> copies_;
};

}  // namespace sinter
