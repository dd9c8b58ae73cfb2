#include "tests/fuzz/targets.h"

#include <cstdlib>
#include <cstring>
#include <iostream>
#include <map>

#include "fusers/kernels/sequence.h"
#include "io/program/container.h"
#include "io/program/functions.h"
#include "runtime/plan_check.h"
#include "runtime/plan_file.h"
#include "sinter/creation.h"
#include "sinter/fusion.h"
#include "sinter/gguf.h"
#include "sinter/npy.h"
#include "sinter/onnx.h"
#include "sinter/safetensors.h"
#include "tests/fuzz/samples.h"

namespace sinter::fuzz {
namespace {

namespace fs = std::filesystem;

// It has the files that the seeds name. After a finding it stays, with the input in it.
class Folder {
 public:
  Folder() {
    std::string pattern = fs::temp_directory_path() / "sinter-fuzz-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) std::abort();
    path_ = pattern;
    save_safetensors(path_ / "first", {{"a", tensor({1})}, {"c", tensor({3})}});
    save_safetensors(path_ / "second", {{"b", tensor({2})}, {"c", tensor({4})}});
  }
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

fs::path as_file(std::string_view input, const char* name = "input") {
  static const Folder folder;
  fs::remove(folder.path() / name);  // Some file systems flush a file that is truncated and written again.
  write_file(folder.path() / name, input);
  return folder.path() / name;
}

void read_safetensors(std::string_view input) {
  const SafetensorsFile file(as_file(input, input.starts_with("{\n") ? "input.json" : "input"));
  for (const std::string& name : file.names()) {
    if (file.info(name).dtype) std::ignore = file.load(name);
  }
}

void read_npy(std::string_view input) { load_npy(as_file(input)); }

void read_gguf(std::string_view input) {
  const GgufFile file(as_file(input));
  for (const auto& [key, value] : file.metadata()) std::ignore = value.as<std::vector<int>>();
  for (const std::string& name : file.names()) {
    if (file.info(name).dtype || file.info(name).format) std::ignore = file.load(name);
  }
}

// It goes in below the checksum of a cache's entry.
void read_plan(std::string_view input) {
  static const std::vector<Graph> graphs = [] {
    std::vector<Graph> all;
    for (const DescribedProgram& program : sample_programs()) {
      for (PlanRequest& request : plan_requests(program.manifest)) all.push_back(std::move(request.graph));
    }
    return all;
  }();
  const ByteView bytes = std::as_bytes(std::span(input));
  const Plan plan =
      restore_plan({bytes.begin(), bytes.end()}, [](auto, auto, ByteView state) { return restore_kernels(state); });
  for (const Step& step : plan.steps) check_generated_kernels(*step.operation);
  for (const Graph& graph : graphs) {
    try {
      check_plan(plan, graph);
      return;
    } catch (const Error&) {
      if (&graph == &graphs.back()) throw;
    }
  }
}

// The file with the checksums that its header, manifest and code should have.
std::string sealed(std::string_view input) {
  std::string file(input);
  ProgramHeader header;
  if (file.size() < sizeof header) return file;
  std::memcpy(&header, file.data(), sizeof header);
  std::uint64_t offset = 0;
  for (const std::uint64_t bytes : {sizeof header, header.manifest_bytes, header.code_bytes}) {
    if (bytes > file.size() || offset + bytes + sizeof(std::uint64_t) > file.size()) break;
    const std::uint64_t checksum = block_checksum(std::as_bytes(std::span(file).subspan(offset, bytes)), offset);
    std::memcpy(file.data() + offset + bytes, &checksum, sizeof checksum);
    offset += bytes + sizeof checksum;
  }
  return file;
}

// All that `load_program` checks, whichever build and devices the file names. Nothing is planned or run.
void read_program(std::string_view input) {
  const fs::path path = as_file(sealed(input));
  inspect_program(path);
  ProgramReader file(path);
  const manifest::ManifestT manifest = manifest::decode(file.read_manifest());
  const std::vector devices(manifest.devices.size(), &DeviceContext::open(Device::cpu()));
  const LoadedCode code = load_code(file.read_code(), devices, plan_requests(manifest));
  if (!code.obstacle.empty()) throw Error(ErrorCode::kVersionMismatch, code.obstacle);
}

// Recording is where an op's operands and attributes are checked.
void read_onnx(std::string_view input) {
  const onnx::Model model(as_file(input));
  NamedTensors inputs;
  for (const onnx::Port& port : model.inputs()) {
    Shape shape;
    for (const onnx::Dimension& axis : port.shape.value_or(std::vector<onnx::Dimension>()))
      shape.push_back(axis.extent.value_or(2));
    if (!port.has_default) inputs[port.name] = zeros(shape, port.dtype);
  }
  std::ignore = model.record(inputs);
}

using Parser = void (*)(std::string_view);

Parser chosen_parser() {
  const std::map<std::string_view, Parser> parsers = {
      {"safetensors", read_safetensors}, {"npy", read_npy},  {"gguf", read_gguf}, {"plan", read_plan},
      {"program", read_program},         {"onnx", read_onnx}};
  const char* name = std::getenv("SINTER_FUZZ_TARGET");
  if (name == nullptr || !parsers.contains(name)) {
    std::cerr << "SINTER_FUZZ_TARGET must be safetensors, npy, gguf, plan, program or onnx\n";
    std::exit(2);
  }
  set_up();
  return parsers.at(name);
}

}  // namespace

std::string refusal_of(std::string_view input) noexcept try {  // NOLINT(bugprone-exception-escape): that is a finding.
  static const Parser parser = chosen_parser();
  parser(input);
  return {};
} catch (const Error& error) {
  return error.what();
}

}  // namespace sinter::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  sinter::fuzz::refusal_of({reinterpret_cast<const char*>(data), size});
  return 0;
}
