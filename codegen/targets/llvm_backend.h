// From MLIR to machine code, for the targets that go through LLVM.
#pragma once

#include <cstdint>
#include <string>

#include "codegen/ir.h"
#include "sinter/operation.h"

namespace sinter::codegen {

/// Loads the dialects that a module for LLVM uses.
void prepare_for_llvm(Ir& ir);

/// Lowers, optimises and compiles the module: to PTX for CUDA, and to an object file for the CPU.
Bytes compile_with_llvm(Ir& ir, const Target& target);

/// Links an object file, which must refer to nothing outside itself, into `binary.code` and `binary.entry_offset`.
void link_in_place(ByteView object, KernelBinary& binary);

}  // namespace sinter::codegen
