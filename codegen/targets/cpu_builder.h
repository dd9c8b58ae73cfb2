// The CPU: a workgroup is one call on one thread, and lanes are those of a vector register.
#pragma once

#include <memory>
#include <string>

#include "codegen/builder.h"

namespace sinter::codegen {

class CpuBuilder : public Builder {
 public:
  using Builder::Builder;

  /// The address of this many more bytes that belong to the call, 64-byte aligned.
  virtual Val reserve_scratch(int bytes) = 0;
  /// Starts to bring an element into the second-level cache. It need not exist.
  virtual void prefetch(const Elements& element) = 0;
  /// The number of vector registers.
  [[nodiscard]] virtual int register_count() const = 0;
};

std::unique_ptr<CpuBuilder> make_cpu_builder(const Target& target, const std::string& name);

}  // namespace sinter::codegen
