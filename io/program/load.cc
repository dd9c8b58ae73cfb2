#include "io/program/load.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "io/program/container.h"
#include "io/program/functions.h"
#include "ir/named_call.h"
#include "runtime/provider_scope.h"
#include "sinter/creation.h"
#include "sinter/kernel.h"
#include "sinter/settings.h"
#include "tensor/service.h"

namespace sinter {
namespace {

using manifest::ManifestT;
using manifest::type_of;

template <typename Read>
auto naming_the_file(const std::filesystem::path& path, const Read& read) try {
  return read();
} catch (const Error& error) {
  if (error.code() == ErrorCode::kIo) throw;  // It has the path already.
  throw Error(error.code(), absl::StrCat("cannot load the program '", path.string(), "': ", error.what()));
}

ManifestT read_manifest(ProgramReader& file) {
  ManifestT manifest = manifest::decode(file.read_manifest());
  file.check_weights(manifest::stored_weight_bytes(manifest));
  return manifest;
}

std::vector<std::string> names_or_numbers(std::vector<std::string> names, std::size_t count, const char* prefix) {
  while (names.size() < count) names.push_back(absl::StrCat(prefix, names.size()));
  return names;
}

ProgramInfo info_of(const ManifestT& manifest) {
  ProgramInfo info;
  for (const auto& function : manifest.functions) {
    ProgramSignature& signature = info.signatures.emplace_back();
    for (const auto& input : function->inputs) signature.inputs.push_back(type_of(*input->type));
    for (const auto& output : function->outputs) signature.outputs.push_back(type_of(*output->type));
    signature.input_names = names_or_numbers(function->input_names, signature.inputs.size(), "input");
    signature.output_names = names_or_numbers(function->output_names, signature.outputs.size(), "output");
  }
  for (const auto& weight : manifest.weights) {
    if (!weight->name.empty()) info.weights.emplace(weight->name, type_of(*weight->type));
  }
  return info;
}

Device device_named(const manifest::DeviceT& saved) {
  for (const DeviceKind kind : device_kinds()) {
    if (backend_name(kind) == saved.backend) return {kind, saved.index};
  }
  throw Error(ErrorCode::kDeviceUnavailable,
              "it has tensors on the backend \"" + saved.backend + "\"; register that first, or name another device");
}

// A call without a decomposition can be planned only with a kernel.
void require_kernels(const Graph& graph) {
  std::vector<bool> has_decomposition(graph.size());
  for (NodeId id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    if (node.op == Op::kEither) has_decomposition[node.operands[1]] = true;
    if (node.op != Op::kCall || has_decomposition[id]) continue;
    if (const std::string op = named_call(node).op; find_kernels(op).empty()) {
      throw Error(ErrorCode::kMissingProvider,
                  "it needs a kernel for the op \"" + op + "\", which is missing; register it first");
    }
  }
}

// Its steps are in an order in which nothing reaches a device until all that the file says has been checked.
class Loader {
 public:
  Loader(const std::filesystem::path& path, const LoadProgramOptions& options, Location location)
      : file_(path), manifest_(read_manifest(file_)), options_(options), location_(location) {}

  LoadedProgram load() {
    const Bytes code = file_.read_code();
    for (const std::string& provider : manifest_.providers) require_provider(provider);
    open_devices();
    find_given_weights();
    requests_ = plan_requests(manifest_);
    code_ = usable_code(code);
    if (!code_.obstacle.empty()) {
      for (const PlanRequest& request : requests_) require_kernels(request.graph);
    }
    read_stored_weights();
    evaluate(weights_);

    LoadedProgram program{.info = info_of(manifest_), .why_recompiled = code_.obstacle};
    try {
      for (const auto& function : manifest_.functions) program.functions.push_back(load_function(*function));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kCompilerUnavailable) throw;
      throw Error(error.code(), "it must be compiled again, since " + code_.obstacle + "; " + error.what());
    }
    return program;
  }

 private:
  void open_devices() {
    std::optional<Device> only = options_.device;
    if (!only && manifest_.devices.size() == 1) only = default_device();
    for (const auto& saved : manifest_.devices) {
      devices_.push_back(&DeviceContext::open(only ? *only : device_named(*saved)));
    }
  }

  void find_given_weights() {
    for (const auto& weight : manifest_.weights) {
      Tensor& tensor = weights_.emplace_back();
      if (weight->name.empty()) continue;
      if (const auto given = options_.weights.find(weight->name); given != options_.weights.end()) {
        tensor = given->second;
      }
      check_tensor(tensor, type_of(*weight->type), devices_[weight->device]->device(),
                   "the weight \"" + weight->name + "\"");
    }
  }

  [[nodiscard]] LoadedCode usable_code(ByteView code) const {
    if (options_.recompile) return {.obstacle = "that was asked for"};
    if (manifest_.build == build_id()) return load_code(code, devices_, requests_);
    return {.obstacle = absl::StrCat("it was saved by build ", manifest_.build, " of Sinter, and this is ",
                                     std::string(build_id()))};
  }

  // The host holds one at a time.
  void read_stored_weights() {
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const manifest::WeightT& weight = *manifest_.weights[i];
      if (!weight.name.empty()) continue;
      const TensorType type = type_of(*weight.type);
      const Bytes bytes = file_.read(manifest::bytes_of(type), absl::StrCat("weight ", i));
      weights_[i] = tensor(ByteView(bytes), type.shape, type.dtype, devices_[weight.device]->device(), location_);
    }
  }

  // Those of the next graph, or none if it must be planned. Only the first of a graph's requests has no dead input.
  std::vector<Replay::Variant> take_plans() {
    std::vector<Replay::Variant> variants;
    for (; next_plan_ < code_.plans.size(); ++next_plan_) {
      Replay::Variant variant{.plan = code_.plans[next_plan_]};
      for (const Node& node : requests_[next_plan_].graph.nodes) {
        if (node.dead) variant.dead.push_back(node.slot());
      }
      if (variant.dead.empty() && !variants.empty()) break;
      variants.push_back(std::move(variant));
    }
    std::erase_if(variants, [](const Replay::Variant& variant) { return variant.plan == nullptr; });
    return variants;
  }

  LoadedFunction load_function(const manifest::FunctionT& saved) {
    LoadedFunction function;
    Tensor movable;  // Preparing looks only at which arguments are moved in.
    std::vector<detail::ArgumentTensor> arguments;
    for (const auto& input : saved.inputs) {
      function.inputs.push_back({devices_[input->device]->device(), input->moved});
      arguments.push_back({&movable, input->moved ? &movable : nullptr});
    }
    std::vector<std::vector<Replay::Variant>> plans(saved.graphs.size());
    std::ranges::generate(plans, [&] { return take_plans(); });
    function.trace = std::make_unique<detail::Trace>(function_of(saved, devices_, weights_, location_),
                                                     PlanOptions{.fuse = saved.fuse}, nullptr, std::move(plans));
    function.trace->prepare(arguments);
    return function;
  }

  ProgramReader file_;
  ManifestT manifest_;
  const LoadProgramOptions& options_;
  Location location_;
  /// These two match the manifest's.
  std::vector<DeviceContext*> devices_;
  std::vector<Tensor> weights_;
  std::vector<PlanRequest> requests_;
  LoadedCode code_;
  std::size_t next_plan_ = 0;
};

}  // namespace

bool is_program_file(const std::filesystem::path& path) {
  const InputFile file(path);
  std::uint64_t start = 0;
  if (file.size() >= sizeof start) file.read(0, std::as_writable_bytes(std::span(&start, 1)));
  return start == ProgramHeader().magic;
}

ProgramInfo inspect_program(const std::filesystem::path& path) {
  return naming_the_file(path, [&] {
    ProgramReader file(path);
    return info_of(read_manifest(file));
  });
}

LoadedProgram read_program(const std::filesystem::path& path, const LoadProgramOptions& options, Location location) {
  ProviderScope::check_outside();
  return naming_the_file(path, [&] { return Loader(path, options, location).load(); });
}

void check_tensor(const Tensor& tensor, const TensorType& type, Device device, const std::string& what,
                  const std::string& ending) {
  const auto refuse = [&](ErrorCode code) {
    const std::string found = tensor.defined() ? absl::StrCat(manifest::type_text({tensor.dtype(), tensor.shape()}),
                                                              " on ", to_string(tensor.device()))
                                               : "missing";
    throw Error(code, absl::StrCat(what, " is ", found, ", and must be ", manifest::type_text(type), " on ",
                                   to_string(device), ending));
  };
  if (!tensor.defined()) refuse(ErrorCode::kInvalidArgument);
  if (tensor.dtype() != type.dtype) refuse(ErrorCode::kDTypeMismatch);
  if (tensor.shape() != type.shape) refuse(ErrorCode::kShapeMismatch);
  if (tensor.device() != device) refuse(ErrorCode::kDeviceMismatch);
}

}  // namespace sinter
