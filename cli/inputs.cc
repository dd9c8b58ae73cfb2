#include "cli/inputs.h"

#include <algorithm>
#include <random>
#include <stdexcept>

#include "cli/assignments.h"
#include "cli/printable.h"
#include "cli/progress.h"
#include "sinter/creation.h"
#include "sinter/npy.h"

namespace sinter::cli {
namespace {

// More than any host holds, and small enough that no count of bytes overflows.
constexpr double kMostElements = 0x1p48;

using Shapes = std::map<std::string, Shape>;

// NumPy has no bf16.
bool stands_for_bf16(const Tensor& file, const Port& port) { return file.dtype() == f32 && port.dtype == bf16; }

// The first of those that most of the given inputs fit, with the fewest others. Errors are then about that one.
Signature closest(const std::vector<Signature>& signatures, const Shapes& shapes, const NamedTensors& files) {
  return std::ranges::max(signatures, {}, [&](const Signature& signature) {
    int fitting = 0;
    int exact = 0;
    for (const Port& port : signature.inputs) {
      if (!shapes.contains(port.name) || !allows(port, shapes.at(port.name))) continue;
      const auto file = files.find(port.name);
      const bool is_exact = file == files.end() || file->second.dtype() == port.dtype;
      exact += is_exact ? 1 : 0;
      fitting += is_exact || stands_for_bf16(file->second, port) ? 1 : 0;
    }
    return std::tuple(fitting, exact, shapes.empty() ? 0 : -std::ssize(signature.inputs));
  });
}

/// The extents of the named dynamic axes, which all inputs share.
class Axes {
 public:
  explicit Axes(const std::map<std::string, std::int64_t>& chosen) : chosen_(chosen), extents_(chosen) {}

  // A shape that does not fit is left for the model to report.
  void learn(const Port& port, const Shape& shape) {
    if (!port.shape || !allows(port, shape)) return;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const std::string& name = (*port.shape)[i].name;
      if (chosen_.contains(name) && chosen_.at(name) != shape[i]) {
        throw std::runtime_error("--dim sets " + in_quotes(name) + " to " + std::to_string(chosen_.at(name)) +
                                 ", but it is " + std::to_string(shape[i]) + " in " + in_quotes(port.name));
      }
      if (!name.empty()) extents_.emplace(name, shape[i]);
    }
  }

  Shape shape_for(const Port& port) {
    if (!port.shape) throw std::runtime_error("the model gives " + in_quotes(port.name) + " no shape; give --shape");
    Shape shape;
    for (const auto& [extent, name] : *port.shape) {
      if (!extent && name.empty()) {
        note("axis " + std::to_string(shape.size()) + " of " + in_quotes(port.name) +
             " is taken as 1; --shape sets it");
      } else if (!extent && extents_.emplace(name, 1).second) {
        note("the axis " + in_quotes(name) + " is taken as 1; --dim " + name + "=N sets it");
      }
      shape.push_back(extent.value_or(name.empty() || extent ? 1 : extents_.at(name)));
    }
    return shape;
  }

 private:
  std::map<std::string, std::int64_t> chosen_;
  std::map<std::string, std::int64_t> extents_;
};

// Ones are valid as indices and as masks.
Tensor made_up(const Port& port, const Shape& shape, std::mt19937& generator) {
  double elements = 1;
  for (const std::int64_t extent : shape) elements *= static_cast<double>(std::max<std::int64_t>(extent, 1));
  if (elements > kMostElements) {
    throw std::runtime_error("the shape " + to_string(shape) + " of " + in_quotes(port.name) + " is too large");
  }
  std::vector<float> values(element_count(shape), 1);
  std::normal_distribution<float> normal;
  if (is_floating(port.dtype)) std::ranges::generate(values, [&] { return normal(generator); });
  return converted(tensor(values, shape, Device::cpu()), port.dtype, default_device());
}

}  // namespace

Call make_call(const Model& model, const Options& options, Absent absent) {
  const std::vector<Signature> signatures = model.signatures();
  auto [files, shapes, dims] = parse_assignments(options, signatures);
  const Progress progress("preparing the inputs");
  Call call;
  for (const auto& [name, path] : files) shapes[name] = (call.inputs[name] = load_npy(path)).shape();
  call.signature = closest(signatures, shapes, call.inputs);

  Axes axes(dims);
  for (const auto& [name, shape] : shapes) {
    const auto port = std::ranges::find(call.signature.inputs, name, &Port::name);
    if (port == call.signature.inputs.end()) {
      throw std::runtime_error(in_quotes(name) + " does not go with the other inputs; " + expected_text(signatures));
    }
    axes.learn(*port, shape);
  }
  std::mt19937 generator;  // NOLINT(bugprone-random-generator-seed): every run has the same inputs.
  for (const Port& port : call.signature.inputs) {
    if (const auto file = call.inputs.find(port.name); file != call.inputs.end()) {
      if (stands_for_bf16(file->second, port)) file->second = converted(file->second, bf16, default_device());
    } else if (shapes.contains(port.name)) {
      call.inputs[port.name] = made_up(port, shapes.at(port.name), generator);
    } else if (absent == Absent::kMadeUp && !port.has_default) {
      call.inputs[port.name] = made_up(port, axes.shape_for(port), generator);
    }
  }
  return call;
}

Tensor converted(const Tensor& x, DType dtype, Device device) {
  std::vector<std::byte> bytes(x.size() * item_size(dtype));
  x.read(dtype, bytes);
  return tensor(std::span<const std::byte>(bytes), x.shape(), dtype, device);
}

}  // namespace sinter::cli
