// Writing traces to a file: their manifest, the code that is compiled from it, and their weights.
#include "io/program/container.h"
#include "io/program/functions.h"
#include "io/program/manifest_builder.h"
#include "sinter/program.h"
#include "tensor/service.h"

namespace sinter {

void save_program(const std::filesystem::path& path, const std::vector<Traced>& traces,
                  const SaveProgramOptions& options) {
  auto [manifest, devices, stored] = describe_program(traces, options);
  const CompiledCode code = compile_code(devices, plan_requests(manifest));
  manifest.build = build_id();
  manifest.providers = code.providers;

  ProgramWriter file(path, manifest::encode(manifest), code.bytes, manifest::stored_weight_bytes(manifest));
  for (const Tensor& weight : stored) {
    Bytes bytes = staging_memory(manifest::bytes_of({weight.dtype(), weight.shape()}), "a weight", path);
    weight.read(weight.dtype(), bytes);
    file.add(bytes);
  }
  file.commit();
}

}  // namespace sinter
