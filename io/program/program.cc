// Calling a program that has been loaded: choosing the signature, and saying why none fits.
#include "sinter/program.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "io/program/load.h"
#include "io/program/manifest.h"
#include "runtime/provider_scope.h"
#include "tensor/lazy_value.h"

namespace sinter {

class Program::Contents {
 public:
  explicit Contents(LoadedProgram program) : program_(std::move(program)) {}

  [[nodiscard]] const LoadedProgram& program() const { return program_; }

  // `movable` is null, or points to the same tensors as `inputs`.
  std::vector<Tensor> call(std::span<const Tensor> inputs, Tensor* movable, Location location) const {
    ProviderScope::check_outside();
    if (detail::is_tracing()) {
      throw Error(ErrorCode::kUnsupported, "a program cannot be called while a function is traced" + at(location));
    }
    const std::size_t chosen = choose(inputs, location);
    const LoadedFunction& function = program_.functions[chosen];
    SmallVector<detail::ArgumentTensor, 8> arguments;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      arguments.push_back({&inputs[i], movable != nullptr && function.inputs[i].moved ? movable + i : nullptr});
    }
    std::vector<Tensor> outputs(program_.info.signatures[chosen].outputs.size());
    SmallVector<Tensor*, 8> places;
    for (Tensor& output : outputs) places.push_back(&output);
    function.trace->run(arguments, places);
    return outputs;
  }

  [[nodiscard]] Explanation explain(std::span<const Tensor> inputs, ExplainOptions options, Location location) const {
    ProviderScope::check_outside();
    const std::vector<Replay>& graphs = program_.functions[choose(inputs, location)].trace->replays();
    if (graphs.empty()) return {};
    if (graphs.size() > 1) {
      throw Error(ErrorCode::kDeviceMismatch, "explain: the program has graphs for several devices" + at(location));
    }
    SmallVector<detail::ArgumentTensor, 8> arguments;
    for (const Tensor& input : inputs) arguments.push_back({&input, nullptr});
    return graphs.front().explain(arguments, options);
  }

 private:
  static std::string at(Location location) { return absl::StrCat("; at ", location.file_name(), ":", location.line()); }

  // How many of the first inputs are what the signature takes, or -1 if their number is wrong.
  [[nodiscard]] std::ptrdiff_t fitting(std::span<const Tensor> inputs, std::size_t signature) const {
    const std::vector<TensorType>& types = program_.info.signatures[signature].inputs;
    if (types.size() != inputs.size()) return -1;
    std::ptrdiff_t i = 0;
    for (; i < std::ssize(inputs) && inputs[i].defined(); ++i) {
      const LazyValue& value = LazyValue::of(inputs[i]);
      const Device device = program_.functions[signature].inputs[i].device;
      if (value.dtype != types[i].dtype || value.shape != types[i].shape || value.device.device() != device) break;
    }
    return i;
  }

  // An error is about the signature that comes closest.
  [[nodiscard]] std::size_t choose(std::span<const Tensor> inputs, Location location) const {
    std::size_t closest = 0;
    std::ptrdiff_t most = -1;
    for (std::size_t signature = 0; signature < program_.functions.size(); ++signature) {
      const std::ptrdiff_t count = fitting(inputs, signature);
      if (count == std::ssize(inputs)) return signature;
      if (count > most) std::tie(closest, most) = std::pair(signature, count);
    }
    const std::string ending = "; the program takes " + signatures_text() + at(location);
    if (most >= 0) {
      check_tensor(inputs[most], program_.info.signatures[closest].inputs[most],
                   program_.functions[closest].inputs[most].device, absl::StrCat("input ", most), ending);
    }
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("the number of inputs is ", inputs.size(), ending));
  }

  [[nodiscard]] std::string signatures_text() const {
    std::vector<std::string> texts;
    for (const ProgramSignature& signature : program_.info.signatures) {
      const auto add_type = [](std::string* text, const TensorType& type) { *text += manifest::type_text(type); };
      texts.push_back("(" + absl::StrJoin(signature.inputs, ", ", add_type) + ")");
    }
    return absl::StrJoin(texts, " or ");
  }

  LoadedProgram program_;
};

Program::Program(const std::filesystem::path& path, const LoadProgramOptions& options, Location location)
    : contents_(std::make_shared<Contents>(read_program(path, options, location))) {}

std::vector<Tensor> Program::operator()(std::span<const Tensor> inputs, Location location) const {
  return contents_->call(inputs, nullptr, location);
}

std::vector<Tensor> Program::operator()(std::vector<Tensor>&& inputs, Location location) const {
  return contents_->call(inputs, inputs.data(), location);
}

Explanation Program::explain(std::span<const Tensor> inputs, ExplainOptions options, Location location) const {
  return contents_->explain(inputs, options, location);
}

const ProgramInfo& Program::info() const { return contents_->program().info; }

const std::string& Program::why_recompiled() const { return contents_->program().why_recompiled; }

}  // namespace sinter
