// Reading a saved program, and making its functions ready to run.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sinter/program.h"
#include "tensor/trace.h"

namespace sinter {

/// One signature of a program.
struct LoadedFunction {
  /// What a call must know of an input besides its type.
  struct Input {
    Device device;
    bool moved = false;
  };

  std::vector<Input> inputs;
  std::unique_ptr<const detail::Trace> trace;
};

/// What a `Program` is made of.
struct LoadedProgram {
  ProgramInfo info;
  /// They match `info.signatures`.
  std::vector<LoadedFunction> functions;
  std::string why_recompiled;
};

/// Throws as `load_program` does.
LoadedProgram read_program(const std::filesystem::path& path, const LoadProgramOptions& options, Location location);

/// Throws `kDTypeMismatch`, `kShapeMismatch`, `kDeviceMismatch` or `kInvalidArgument` unless the tensor is as expected.
/// The message is `what`, what it is and must be, and `ending`.
void check_tensor(const Tensor& tensor, const TensorType& type, Device device, const std::string& what,
                  const std::string& ending = "");

}  // namespace sinter
