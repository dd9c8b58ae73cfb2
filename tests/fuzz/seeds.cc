// `fuzz_seeds FOLDER` writes valid files for each target, in a folder of its name.
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "io/program/container.h"
#include "io/program/functions.h"
#include "runtime/plan_file.h"
#include "sinter/creation.h"
#include "sinter/npy.h"
#include "sinter/quantized.h"
#include "sinter/safetensors.h"
#include "tensor/code_block.h"
#include "tensor/service.h"
#include "tests/fuzz/onnx_seeds.h"
#include "tests/fuzz/samples.h"
#include "tests/io/gguf_builder.h"

namespace sinter::fuzz {
namespace {

namespace fs = std::filesystem;

Tensor small(DType dtype, const Shape& shape) {
  return tensor(ByteView(Bytes(element_count(shape) * item_size(dtype), std::byte{1})), shape, dtype);
}

void write_safetensors(const fs::path& folder) {
  NamedTensors all;
  for (const DType dtype : kAllDTypes) all.emplace(name(dtype), small(dtype, {2, 1}));
  save_safetensors(folder / "dtypes", all);
  save_safetensors(folder / "shapes", {{"scalar", small(f32, {})}, {"empty \"é", small(i8, {3, 0})}},
                   {{"key", "text"}});
  write_file(folder / "index",
             "{\n"
             R"("metadata": {"total_size": 12}, "weight_map": {"a": "first", "b": "second", "c": "./first"}})");
}

void write_npy(const fs::path& folder) {
  for (const DType dtype : kAllDTypes) {
    if (dtype != bf16) save_npy(folder / name(dtype), small(dtype, {2, 3}));
  }
  save_npy(folder / "scalar", small(f64, {}), {.byte_order = std::endian::big});
  save_npy(folder / "empty", small(f32, {2, 0, 3}), {.fortran_order = true});
  const std::string header = R"({"shape": (1L, 2L), "fortran_order": True, "descr": "|u1"})";
  for (const char version : {'\2', '\3'}) {
    const std::string start{version, 0, static_cast<char>(header.size()), 0, 0, 0};
    write_file(folder / ("version_" + std::to_string(version)), absl::StrCat("\x93NUMPY", start, header, "12"));
  }
}

void write_gguf(const fs::path& folder) {
  using namespace test::gguf;  // NOLINT(google-build-using-namespace)
  constexpr std::uint32_t kU32 = 4;
  constexpr std::uint32_t kF64 = 12;
  write_file(folder / "metadata",
             with_data(start(2, 4) + key("general.alignment", kU32) + field<std::uint32_t>(32) + key("real", kF64) +
                           field(0.5) + key("words", kArray) + array(kString, 2) + text("a") + text("") +
                           key("nested", kArray) + array(kArray, 1) + array(kU32, 1) + field<std::uint32_t>(7) +
                           record("floats", {3, 2}, 0, 0) + record("halves", {1, 2, 1, 2}, 1, 32),
                       40));
  for (const QuantFormat format : kAllQuantFormats) {
    const std::string tensor = record("w", {block_elements(format), 2}, static_cast<std::uint32_t>(format), 0);
    write_file(folder / name(format), with_data(start(1, 0) + tensor, std::size_t{2} * block_bytes(format)));
  }
}

// The code that `save_program` makes, but with a byte in place of each kernel's instructions.
CodeBlock planned(const DescribedProgram& program) {
  start_service();
  const DeviceProperties& device = program.devices[0]->properties();
  CodeBlock code{.devices = {{device}}};
  std::set<Bytes> descriptions;
  for (const PlanRequest& request : plan_requests(program.manifest)) {
    Explanation explanation;
    const Plan plan =
        Planner(ProviderRegistry::global(), device).plan(request.graph, {.optional_kernels = false}, &explanation);
    code.plans.push_back({save_plan(plan)});
    for (const ExplainedSegment& segment : explanation.segments) {
      StepSizes& sizes = code.plans.back().steps.emplace_back();
      for (const NodeId id : segment.inputs) sizes.inputs.push_back(explanation.graph[id].bytes());
      for (const NodeId id : segment.outputs) sizes.outputs.push_back(explanation.graph[id].bytes());
    }
    for (const Step& step : plan.steps) {
      for (const Bytes& description : step.operation->kernels()) descriptions.insert(description);
    }
  }
  for (const Bytes& description : descriptions) code.devices[0].kernels.push_back({description, {"entry", Bytes(1)}});
  return code;
}

void write_programs(const fs::path& program_folder, const fs::path& plan_folder) {
  int number = 0;
  for (const DescribedProgram& program : sample_programs()) {
    const CodeBlock code = planned(program);
    for (const SavedPlan& saved : code.plans) write_file(plan_folder / std::to_string(++number), saved.plan);
    const std::vector<std::uint64_t> weights = manifest::stored_weight_bytes(program.manifest);
    ProgramWriter file(program_folder / std::to_string(number), manifest::encode(program.manifest), encode(code),
                       weights);
    for (const std::uint64_t bytes : weights) file.add(Bytes(bytes));
    file.commit();
  }
}

void write_seeds(const fs::path& root) {
  const auto folder = [&](const char* target) {
    fs::create_directories(root / target);
    return root / target;
  };
  set_up();
  write_safetensors(folder("safetensors"));
  write_npy(folder("npy"));
  write_gguf(folder("gguf"));
  write_programs(folder("program"), folder("plan"));
  for (const auto& [name, bytes] : onnx::sample_models()) write_file(folder("onnx") / name, bytes);
}

}  // namespace
}  // namespace sinter::fuzz

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: fuzz_seeds FOLDER");
  sinter::fuzz::write_seeds(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
