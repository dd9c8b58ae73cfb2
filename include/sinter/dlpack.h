// Exchanging tensors with other libraries through DLPack, without copies. <sinter/sinter.h> does not include this
// header. It only names DLPack's structures, so it goes with any copy of dlpack.h, or with none.
#pragma once

#include "sinter/error.h"
#include "sinter/export.h"
#include "sinter/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace sinter {

/// A tensor over the producer's memory, as from `borrow`: Sinter only reads it, and calls the deleter exactly once,
/// after its last use. If this throws, `managed` is still the caller's. It takes any version 1.x.
SINTER_API Tensor from_dlpack(DLManagedTensorVersioned* managed, Location location = Location::current());
/// The same for the structure that came before version 1.
SINTER_API Tensor from_dlpack(DLManagedTensor* managed, Location location = Location::current());

/// Computes `x`, waits for it, and lends its memory, as `lend` does, until the consumer calls the deleter. The result
/// is of version 1.0 and marked as read-only.
[[nodiscard]] SINTER_API DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& x,
                                                                       Location location = Location::current());
/// The same in the structure that came before version 1. It has no such mark, and the consumer must still not write.
[[nodiscard]] SINTER_API DLManagedTensor* to_dlpack(const Tensor& x, Location location = Location::current());

}  // namespace sinter
