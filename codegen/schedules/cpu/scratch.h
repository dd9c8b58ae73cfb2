// Values that a CPU kernel keeps in its scratch memory.
#pragma once

#include <algorithm>

#include "codegen/targets/cpu_builder.h"

namespace sinter::codegen {

/// An array of one compute type. Vectors are read and written whole, so its length is a multiple of theirs.
class ScratchArray {
 public:
  ScratchArray(CpuBuilder& cpu, Type type, int length)
      : cpu_(&cpu), type_(type), item_bytes_(item_bytes(type)), start_(cpu.reserve_scratch(length * item_bytes_)) {}

  static int item_bytes(Type type) { return std::max(bit_width(type), 32) / 8; }

  [[nodiscard]] Type type() const { return type_; }

  /// The part of this array that starts at `index`.
  [[nodiscard]] ScratchArray from(const Val& index) const {
    ScratchArray rest = *this;
    rest.start_ = start_ + (convert(index, Type::kU64) * item_bytes_);
    return rest;
  }

  /// `offset` goes on the address, where it becomes a displacement.
  [[nodiscard]] Val get(const Val& index, int lanes, int offset = 0) const {
    const Val bits = cpu_->load(at(index, offset), lanes, {});
    return type_ == Type::kBool ? bits != 0 : bitcast(bits, type_);
  }

  void put(const Val& index, const Val& value, int offset = 0) const {
    cpu_->store(at(index, offset),
                type_ == Type::kBool ? convert(value, Type::kU32) : bitcast(value, unsigned_type(type_)), {});
  }

  /// Sets [begin, end), in whole vectors.
  void fill(const Val& begin, const Val& end, int lanes, double value) const {
    cpu_->loop(begin, end, lanes,
               [&](const Val& index) { put(index, broadcast(cpu_->constant(type_, value), lanes)); });
  }

 private:
  [[nodiscard]] Elements at(const Val& index, int offset) const {
    return {start_ + (offset * item_bytes_), convert(index, Type::kU64), item_bytes_};
  }

  CpuBuilder* cpu_;
  Type type_;
  int item_bytes_;
  Val start_;
};

}  // namespace sinter::codegen
