// The declarations that can be checked without running anything.
#include <algorithm>

#include "conformance/check.h"
#include "sinter/backend.h"
#include "sinter/kernel.h"

namespace sinter::conformance {
namespace {

// The dtype in which a backend declares a kernel's op: that of its values, which in a where follow the condition.
DType dtype_of_values(Op op, const Kernel& kernel) { return kernel.dtypes[op == Op::kWhere ? 1 : 0]; }

void check_undeclared(const std::string& backend, Op op, DType dtype) {
  for (const auto& kernel : find_kernels(info(op).name, backend)) {
    require(dtype_of_values(op, *kernel) != dtype, "it is not declared, so the kernel \"", kernel->name,
            "\" that is registered for it would never run");
  }
}

}  // namespace

void check_claims(Report& report) {
  const Capabilities& declared = capabilities(report.device);
  run_check(report, "limits", [&] {
    require(declared.max_rank >= 0 && declared.max_rank <= kMaxRank, "max_rank is ", declared.max_rank,
            ", and must be from 0 to ", kMaxRank);
    require(declared.max_elements > 0, "max_elements is ", declared.max_elements, ", and must be positive");
  });
  run_check(report, "native_bf16", [&] {
    const bool has_op = std::ranges::any_of(kAllOps, [&](Op op) { return declared.ops.contains(op, bf16); });
    require(has_op || !declared.native_bf16, "it is declared, but no op in bf16 is");
  });

  const std::string backend = backend_name(report.device.kind);
  for (const DType dtype : kAllDTypes) {
    for (const Op op : kAllOps) {
      if (!is_declarable(op, dtype) || declared.ops.contains(op, dtype)) continue;
      run_check(report, check_name(op, dtype), [&] { check_undeclared(backend, op, dtype); });
    }
  }
}

}  // namespace sinter::conformance
