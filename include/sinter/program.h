// Saved programs: compiled functions in a file, for another process to run, with or without the compiler.
#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sinter/call.h"
#include "sinter/compile.h"
#include "sinter/error.h"
#include "sinter/export.h"
#include "sinter/insight.h"
#include "sinter/named_tensors.h"
#include "sinter/tensor.h"

namespace sinter {

/// The options of `save_program`.
struct SaveProgramOptions {
  /// Captured tensors that stay out of the file, under the names by which `load_program` is to be given them. Any other
  /// that a function reads is stored.
  NamedTensors left_out = {};
  /// Names for the inputs and for the outputs, in the order of `ProgramSignature`. Each list is empty, or has a name
  /// for every one, in every trace. No two inputs may have the same.
  std::vector<std::string> input_names = {};
  std::vector<std::string> output_names = {};
};

/// Plans and compiles the traces that `Compiled::trace` gave, and writes them to one file. An earlier file at `path`
/// is replaced only once the new one is whole. Throws `kInvalidArgument` if two traces take the same types, if none
/// reads a tensor that is to be left out, or if the names do not fit.
SINTER_API void save_program(const std::filesystem::path& path, const std::vector<Traced>& traces,
                             const SaveProgramOptions& options = {});
/// As above, for one signature.
inline void save_program(const std::filesystem::path& path, const Traced& trace,
                         const SaveProgramOptions& options = {}) {
  save_program(path, std::vector{trace}, options);
}

/// One way to call a program: the tensors of the saved function's arguments and of its result, in the order of
/// `for_each_tensor`, without the undefined ones.
struct ProgramSignature {
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  /// One for each: those of `SaveProgramOptions`, or else "input0", "input1", "output0" and so on.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
};

/// What a program takes and gives.
struct ProgramInfo {
  std::vector<ProgramSignature> signatures;
  /// Those that were left out, and must be given when it is loaded.
  std::map<std::string, TensorType, std::less<>> weights;
};

/// Whether the file starts as a saved program does. It may still be damaged. Throws `kIo`.
SINTER_API bool is_program_file(const std::filesystem::path& path);

/// Reads a `ProgramInfo` from a file, and opens no device. Throws as `load_program` does for a bad file, but does not
/// look at the code or the weights.
SINTER_API ProgramInfo inspect_program(const std::filesystem::path& path);

/// The options of `load_program`.
struct LoadProgramOptions {
  /// The weights that were left out, on the program's device. Any others are ignored.
  NamedTensors weights = {};
  /// Where it is to run. Without it, that is the default device; or, for a program that has tensors on several
  /// devices, the devices of the same names.
  std::optional<Device> device = {};
  /// Plan and compile for this device even if the saved code, which was planned for another, could run on it.
  bool recompile = false;
};

/// What `load_program` returns. Copies share it, and may be called from any number of threads at once.
class SINTER_API Program {
 public:
  /// As `load_program`.
  explicit Program(const std::filesystem::path& path, const LoadProgramOptions& options = {},
                   Location location = Location::current());
  /// Moving copies too, so that none is ever empty.
  Program(const Program&) = default;
  Program& operator=(const Program&) = default;
  ~Program() = default;

  /// Starts the work for the signature that has these types, as a compiled function does, and returns its outputs.
  /// Throws `kInvalidArgument`, `kDTypeMismatch`, `kShapeMismatch` or `kDeviceMismatch`, naming what was expected.
  std::vector<Tensor> operator()(std::span<const Tensor> inputs, Location location = Location::current()) const;
  /// As above, for `program({a, b})`.
  std::vector<Tensor> operator()(std::initializer_list<Tensor> inputs, Location location = Location::current()) const {
    return (*this)(std::span(inputs.begin(), inputs.size()), location);
  }
  /// As above, and takes the inputs that were rvalues when it was traced. Their memory may be reused if nothing else
  /// refers to any of them.
  std::vector<Tensor> operator()(std::vector<Tensor>&& inputs, Location location = Location::current()) const;

  /// How the file's graph is planned for a call with these inputs, on this machine and by this build. That is the saved
  /// plan, unless that was made for another device or with other providers or tuning. Throws as a call does, and
  /// `kDeviceMismatch` if the program computes on several devices.
  [[nodiscard]] Explanation explain(std::span<const Tensor> inputs, ExplainOptions options = {},
                                    Location location = Location::current()) const;

  [[nodiscard]] const ProgramInfo& info() const;
  /// Why it was planned again from its graph; empty if it runs the saved code.
  [[nodiscard]] const std::string& why_recompiled() const;

 private:
  class Contents;

  std::shared_ptr<const Contents> contents_;
};

/// Reads a program, and loads its kernels and stored weights. The file holds code, so trust it as you would a program.
/// If that code is for another kind of device, build of Sinter or revision of a provider, the file's graph is compiled
/// in its place. Throws `kIo`; `kBadFile` with the cause; `kVersionMismatch` for a newer format; `kMissingProvider`;
/// `kCompilerUnavailable`, saying what differs; and as a call does for a weight that is missing or does not fit.
inline Program load_program(const std::filesystem::path& path, const LoadProgramOptions& options = {},
                            Location location = Location::current()) {
  return Program(path, options, location);
}

}  // namespace sinter
