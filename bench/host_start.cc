#include "bench/host_start.h"

#include <cstdio>
#include <stdexcept>
#include <string>

#include "bench/host_graphs.h"
#include "bench/host_processes.h"
#include "bench/timing.h"
#include "sinter/eval.h"

namespace bench {
namespace {

namespace st = sinter;

struct FirstCall {
  double seconds = 0;
  bool loaded_compiler = false;
};

FirstCall first_call(const GraphKind& kind) {
  const Blocks blocks = kind.prepare(kBatch);
  st::synchronize();
  const double time = seconds([&] { st::eval(blocks(2)).wait(); });
  return {time, compiler_is_loaded()};
}

FirstCall first_call_in_a_child(const GraphKind& kind) {
  return in_a_child(std::string("the first call of ") + kind.name, [&] { return first_call(kind); });
}

}  // namespace

void starting() {
  std::puts("The first call of two blocks in a new process, with the device open: cold, and with a warm disk cache");
  for (const GraphKind& kind : graph_kinds()) {
    const FirstCall cold = first_call_in_a_child(kind);
    if (!cold.loaded_compiler) throw std::runtime_error("the compiler was not seen after a cold start");
    const double warm = median_of(9, [&] {
      const FirstCall call = first_call_in_a_child(kind);
      if (call.loaded_compiler) throw std::runtime_error("a warm start loaded the compiler");
      return call.seconds;
    });
    std::printf("  %-20s %6.0f ms %6.2f ms, without the compiler\n", kind.name, 1e3 * cold.seconds, 1e3 * warm);
  }
}

}  // namespace bench
