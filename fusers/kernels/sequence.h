// The operation that launches generated kernels, one after another.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "fusers/kernels/draft.h"

namespace sinter {

/// An output that may take an input's memory.
struct Overwrite {
  std::int64_t input = 0;
  std::int64_t output = 0;

  friend bool operator==(const Overwrite&, const Overwrite&) = default;
};

struct KernelSequence {
  std::vector<Launch> launches;
  std::int64_t scratch_bytes = 0;
  std::vector<Overwrite> overwrites;
  std::string summary;
  /// The launch that only copies an input to the output, and is left out when they are the same memory; or -1.
  int copy = -1;
  /// Whether every launch is of the loop, row or column schedule, and so can be packed with others.
  bool is_plain = true;
};

auto fields(Record<Overwrite> auto& o) { return std::tie(o.input, o.output); }
auto fields(Record<KernelSequence> auto& s) {
  return std::tie(s.launches, s.scratch_bytes, s.overwrites, s.summary, s.copy, s.is_plain);
}

std::unique_ptr<Operation> make_operation(KernelSequence sequence);
/// Whether the operation is from that.
bool is_generated(const Operation& operation);
/// Undoes `make_operation`. Throws `kInvalidArgument` for any other operation.
const KernelSequence& sequence_of(const Operation& operation);

/// Whether the operation is from `make_operation`. If so, throws `kBadFile` unless each launch has the arguments that
/// its kernel reads, and scratch offsets within the scratch.
bool check_generated_kernels(const Operation& operation);

}  // namespace sinter
