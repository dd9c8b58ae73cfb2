#include "cli/model.h"

#include <algorithm>
#include <stdexcept>

#include "cli/printable.h"
#include "cli/progress.h"
#include "cli/text.h"
#include "sinter/program.h"
#include "sinter/safetensors.h"

namespace sinter::cli {
namespace {

class OnnxModel : public Model {
 public:
  explicit OnnxModel(const std::filesystem::path& path) : model_(path) {}

  [[nodiscard]] std::vector<Signature> signatures() const override { return {{model_.inputs(), model_.outputs()}}; }

  [[nodiscard]] std::function<std::vector<Tensor>()> bind(const Call& call) const override {
    return [this, &call] { return model_(call.inputs); };
  }

  [[nodiscard]] Explanation explain(const Call& call, ExplainOptions options) const override {
    return sinter::explain(model_.record(call.inputs), options);
  }

  void save(const Call& call, const std::filesystem::path& path) const override {
    SaveProgramOptions options;
    for (const Port& input : model_.inputs()) {
      if (call.inputs.contains(input.name)) options.input_names.push_back(input.name);
    }
    for (const Port& output : model_.outputs()) options.output_names.push_back(output.name);
    save_program(path, model_.trace(call.inputs), options);
  }

 private:
  onnx::Model model_;
};

std::vector<Port> ports_of(const std::vector<std::string>& names, const std::vector<TensorType>& types) {
  std::vector<Port> ports;
  ports.reserve(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) ports.push_back(fixed_port(names[i], types[i].dtype, types[i].shape));
  return ports;
}

class SavedProgram : public Model {
 public:
  // No location is given, since the line that loads it would mean nothing to the user.
  SavedProgram(const std::filesystem::path& path, const LoadProgramOptions& options)
      : program_(path, options, Location()) {
    if (!program_.why_recompiled().empty()) note("the program was compiled again, since " + program_.why_recompiled());
  }

  [[nodiscard]] std::vector<Signature> signatures() const override {
    std::vector<Signature> signatures;
    for (const ProgramSignature& saved : program_.info().signatures) {
      signatures.push_back({ports_of(saved.input_names, saved.inputs), ports_of(saved.output_names, saved.outputs)});
    }
    return signatures;
  }

  [[nodiscard]] std::function<std::vector<Tensor>()> bind(const Call& call) const override {
    return [this, inputs = in_order(call)] { return program_(inputs); };
  }

  [[nodiscard]] Explanation explain(const Call& call, ExplainOptions options) const override {
    return program_.explain(in_order(call), options);
  }

  void save(const Call& /*call*/, const std::filesystem::path& /*path*/) const override {
    throw std::runtime_error("the model is a saved program already, and compile takes an ONNX file");
  }

 private:
  [[nodiscard]] std::vector<Tensor> in_order(const Call& call) const {
    std::vector<Tensor> inputs;
    const auto refuse = [&](const Port& port, const std::string& found) {
      throw std::runtime_error("the input " + in_quotes(port.name) + " is " + found + "; " +
                               expected_text(signatures()));
    };
    for (const Port& port : call.signature.inputs) {
      if (!call.inputs.contains(port.name)) refuse(port, "missing");
      const Tensor& input = inputs.emplace_back(call.inputs.at(port.name));
      if (input.dtype() != port.dtype || !allows(port, input.shape())) {
        refuse(port, std::string(name(input.dtype())) + to_string(input.shape()));
      }
    }
    return inputs;
  }

  Program program_;
};

std::unique_ptr<Model> load_saved(const Options& options) {
  LoadProgramOptions load{.device = default_device()};
  if (!options.weights.empty()) {
    load.weights = load_safetensors(options.weights);
  } else if (const ProgramInfo info = inspect_program(options.model); !info.weights.empty()) {
    throw std::runtime_error("the program was saved without " + count_text(std::ssize(info.weights), "weight") +
                             ", such as " + in_quotes(info.weights.begin()->first) + "; give --weights PATH");
  }
  return std::make_unique<SavedProgram>(options.model, load);
}

}  // namespace

std::unique_ptr<Model> load_model(const Options& options) {
  const Progress progress("loading " + options.model);
  const bool is_program = is_program_file(options.model);
  if (!options.device.empty()) set_default_device(Device::parse(options.device));
  if (is_program) return load_saved(options);
  if (!options.weights.empty()) throw std::runtime_error("--weights is for saved programs, and the model is not one");
  try {
    return std::make_unique<OnnxModel>(options.model);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kBadFile) throw;
    throw std::runtime_error(std::string(error.what()) + "; nor is it a saved program");
  }
}

std::string expected_text(const std::vector<Signature>& signatures) {
  std::string text;
  for (const Signature& signature : signatures) {
    std::string inputs;
    for (const Port& port : signature.inputs) append_item(inputs, to_string(port));
    append_item(text, inputs.empty() ? "no inputs" : inputs, "; or ");
  }
  return "the model takes " + text;
}

Port fixed_port(const std::string& name, DType dtype, const Shape& shape) {
  std::vector<onnx::Dimension> axes;
  for (const std::int64_t extent : shape) axes.push_back({extent});
  return {name, dtype, axes};
}

}  // namespace sinter::cli
