#include "onnx/ports.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "io/quote.h"

namespace sinter::onnx {
namespace {

[[noreturn]] void refuse(ErrorCode code, const std::string& problem, const std::vector<Port>& ports) {
  std::string message = problem + (ports.empty() ? ". The model has no inputs" : ". The model expects:");
  for (const Port& port : ports) {
    if (!port.has_default) absl::StrAppend(&message, "\n  ", to_string(port));
  }
  if (const auto others = std::ranges::count_if(ports, &Port::has_default); others > 0) {
    absl::StrAppend(&message, "\n  and ", others, " more that may be left out");
  }
  throw Error(code, message);
}

}  // namespace

bool allows(const Port& port, const Shape& shape) {
  const auto agrees = [](std::int64_t extent, const Dimension& axis) { return axis.extent.value_or(extent) == extent; };
  return !port.shape || std::ranges::equal(shape, *port.shape, agrees);
}

std::string to_string(const Port& port) {
  const auto axis = [](std::string* out, const Dimension& dimension) {
    const std::string name = quote(dimension.name.empty() ? "?" : dimension.name);
    *out += dimension.extent ? std::to_string(*dimension.extent) : name.substr(1, name.size() - 2);
  };
  return absl::StrCat(quote(port.name), ": ", std::string(name(port.dtype)),
                      port.shape ? absl::StrCat("(", absl::StrJoin(*port.shape, ", ", axis), ")") : " of any shape");
}

std::vector<Port> ports_of(const std::vector<ValueInfo>& declared, const std::vector<TensorProto>& defaults) {
  std::set<std::string_view> stored;
  for (const TensorProto& tensor : defaults) stored.insert(tensor.name);
  std::vector<Port> ports;
  ports.reserve(declared.size());
  for (const auto& [name, data_type, shape] : declared) {
    ports.push_back({name, *dtype_numbered(data_type), shape, stored.contains(name)});
  }
  return ports;
}

// Axes of one name are not held to one extent, since exporters reuse names for those that differ.
void check_inputs(const std::vector<Port>& ports, const NamedTensors& inputs, Device device) {
  for (const auto& [name, tensor] : inputs) {
    const auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end()) refuse(ErrorCode::kInvalidArgument, "there is no input " + quote(name), ports);
    const auto refuse_it = [&](ErrorCode code, const std::string& problem) {
      refuse(code, absl::StrCat("the input ", quote(name), " is ", problem), ports);
    };
    if (!tensor.defined()) refuse_it(ErrorCode::kInvalidArgument, "an undefined tensor");
    if (tensor.dtype() != port->dtype || !allows(*port, tensor.shape())) {
      refuse_it(tensor.dtype() != port->dtype ? ErrorCode::kDTypeMismatch : ErrorCode::kShapeMismatch,
                std::string(sinter::name(tensor.dtype())) + sinter::to_string(tensor.shape()));
    }
    if (tensor.device() != device) {
      refuse_it(ErrorCode::kDeviceMismatch,
                "on " + sinter::to_string(tensor.device()) + ", and the model on " + sinter::to_string(device));
    }
  }
  for (const Port& port : ports) {
    if (!port.has_default && !inputs.contains(port.name)) {
      refuse(ErrorCode::kInvalidArgument, "the input " + quote(port.name) + " is missing", ports);
    }
  }
}

}  // namespace sinter::onnx
