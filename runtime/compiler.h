// The way to the code generator, which is a library of its own and is loaded on first use.
#pragma once

#include "ir/binary.h"

namespace sinter {

/// Compiles an encoded `KernelDescription`, using no cache. It may be called from several threads.
/// Throws `kCompilerUnavailable` if libsinter_codegen cannot be loaded, and `kInternal` with the generator's message.
KernelBinary compile_kernel(const Target& target, ByteView description);

}  // namespace sinter
