#include <atomic>
#include <functional>

#include "io/bad_file.h"
#include "io/file.h"
#include "onnx/network.h"
#include "onnx/ports.h"
#include "sinter/eval.h"
#include "sinter/onnx.h"

namespace sinter::onnx {
namespace {

using Tensors = std::vector<Tensor>;

// Protobuf's own limit. A larger model has external data.
constexpr std::uint64_t kMostFileBytes = std::uint64_t{1} << 31;

}  // namespace

class Model::Contents {
 public:
  Contents(const std::filesystem::path& path, Device on) : device(on) {
    const InputFile file(path);
    if (file.size() >= kMostFileBytes) reject("it is larger than Protobuf's 2 GiB");
    Bytes bytes = staging_memory(file.size(), "the model", path);
    file.read(0, bytes);
    proto_ = parse_model({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    network_ = build_network(proto_, path, device);
    inputs = ports_of(proto_.graph.inputs, proto_.graph.initializers);
    outputs = ports_of(proto_.graph.outputs, {});
  }

  /// In the order of `inputs`, undefined where one is left out.
  [[nodiscard]] Tensors in_order(const NamedTensors& given) const {
    check_inputs(inputs, given, device);
    Tensors ordered;
    for (const Port& port : inputs) ordered.push_back(given.contains(port.name) ? given.at(port.name) : Tensor());
    return ordered;
  }

  [[nodiscard]] Tensors record(const Tensors& ordered) const {
    NamedTensors named;
    for (std::size_t i = 0; i < ordered.size(); ++i) {
      if (ordered[i].defined()) named[inputs[i].name] = ordered[i];
    }
    return record_network(network_, named, device);
  }

  Device device;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Compiled<std::function<Tensors(const Tensors&)>> compiled{std::bind_front(&Contents::record, this)};
  /// Whether a shape or a branch has turned out to depend on the elements of an input.
  mutable std::atomic<bool> reads_inputs = false;

 private:
  ModelProto proto_;
  Network network_;
};

Model::Model(const std::filesystem::path& path, std::optional<Device> device) try
    : contents_(std::make_shared<Contents>(path, device ? *device : default_device())) {
} catch (const Error& error) {
  if (error.code() != ErrorCode::kBadFile && error.code() != ErrorCode::kUnsupported) throw;
  const char* verdict = error.code() == ErrorCode::kBadFile ? "' is no valid ONNX model: " : "' cannot be imported: ";
  throw Error(error.code(), "'" + path.string() + verdict + error.what());
}

const std::vector<Port>& Model::inputs() const { return contents_->inputs; }
const std::vector<Port>& Model::outputs() const { return contents_->outputs; }

Tensors Model::operator()(const NamedTensors& inputs) const {
  const Tensors ordered = contents_->in_order(inputs);
  if (!contents_->reads_inputs) {
    try {
      return contents_->compiled(ordered);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kTracedValue || detail::is_tracing()) throw;
      contents_->reads_inputs = true;
    }
  }
  Tensors outputs = contents_->record(ordered);
  if (!detail::is_tracing()) eval(outputs);
  return outputs;
}

Tensors Model::record(const NamedTensors& inputs) const { return contents_->record(contents_->in_order(inputs)); }

Traced Model::trace(const NamedTensors& inputs) const {
  const Tensors ordered = contents_->in_order(inputs);
  return contents_->compiled.trace(ordered);
}

}  // namespace sinter::onnx
