// ONNX models as Sinter's ops. This is a library of its own: link `sinter::onnx`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sinter/compile.h"
#include "sinter/export.h"
#include "sinter/named_tensors.h"
#include "sinter/settings.h"
#include "sinter/tensor.h"

namespace sinter::onnx {

/// One axis of an input or an output.
struct Dimension {
  /// Empty if the model leaves it to each call.
  std::optional<std::int64_t> extent;
  /// What the model calls such an axis, as in "batch_size". It may be empty.
  std::string name;
};

/// An input or an output, as the model declares it.
struct Port {
  std::string name;
  DType dtype = f32;
  /// Empty if not even the rank is declared.
  std::optional<std::vector<Dimension>> shape;
  /// An input that has a stored value, and so may be left out.
  bool has_default = false;
};

/// Whether a tensor of this shape has the rank and the fixed extents that the port declares.
SINTER_API bool allows(const Port& port, const Shape& shape);

/// As in `"input_ids": i64(batch_size, 128)`. Control characters in the names are escaped.
SINTER_API std::string to_string(const Port& port);

/// A model with its weights on a device. Copies share it, and may be called from any number of threads at once.
class SINTER_API Model {
 public:
  /// Reads a model of opset 11 or later, and its external data, which must lie in the model's folder or below it.
  /// Throws `kIo`; `kBadFile` if it is no model, or a damaged one; and `kUnsupported`, listing every op and dtype that
  /// Sinter lacks.
  explicit Model(const std::filesystem::path& path, std::optional<Device> device = {});
  /// Moving copies too, so that none is ever empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;
  ~Model() = default;

  [[nodiscard]] const std::vector<Port>& inputs() const;
  [[nodiscard]] const std::vector<Port>& outputs() const;

  /// Starts the model's work, as a compiled function does, and returns its outputs in the order of `outputs()`. The
  /// first call with new shapes traces and plans it. Throws `kInvalidArgument`, `kDTypeMismatch`, `kShapeMismatch` or
  /// `kDeviceMismatch` for inputs that do not fit, naming those that the model expects.
  std::vector<Tensor> operator()(const NamedTensors& inputs) const;
  /// The same outputs as lazy tensors, for `explain`, or to fuse with other ops or be transformed with them.
  [[nodiscard]] std::vector<Tensor> record(const NamedTensors& inputs) const;
  /// What `save_program` needs, for inputs of these shapes. The program takes them in the order of `inputs()`. Throws
  /// `kTracedValue` if a shape in the model depends on the elements of an input.
  [[nodiscard]] Traced trace(const NamedTensors& inputs) const;

 private:
  class Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace sinter::onnx
