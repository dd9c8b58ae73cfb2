// An ONNX model and a saved program, behind one interface.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/options.h"
#include "sinter/insight.h"
#include "sinter/onnx.h"

namespace sinter::cli {

using onnx::Port;

/// One way to call a model.
struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// A signature, and values for its inputs that have yet to be checked against it.
struct Call {
  Signature signature;
  NamedTensors inputs;
};

/// Each function that takes a call throws if its inputs do not fit, and names those that the model expects.
class Model {
 public:
  virtual ~Model() = default;

  /// An ONNX model has one, and a program one or more.
  [[nodiscard]] virtual std::vector<Signature> signatures() const = 0;
  /// A function that starts the call's work and returns its outputs. It refers to the model and the call.
  [[nodiscard]] virtual std::function<std::vector<Tensor>()> bind(const Call& call) const = 0;
  [[nodiscard]] virtual Explanation explain(const Call& call, ExplainOptions options) const = 0;
  /// Writes a saved program that has the model's names.
  virtual void save(const Call& call, const std::filesystem::path& path) const = 0;
};

/// Makes the options' device the default, and loads their model on it. The file's content says which kind it is.
std::unique_ptr<Model> load_model(const Options& options);

/// As in `the model takes "x": f32(2, 3), "y": i64(batch_size)`, for the end of a message.
std::string expected_text(const std::vector<Signature>& signatures);

/// A port with no dynamic axis.
Port fixed_port(const std::string& name, DType dtype, const Shape& shape);

}  // namespace sinter::cli
