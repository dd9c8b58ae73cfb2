#include "sinter/capabilities.h"

#include <string>

#include "sinter/error.h"
#include "sinter/quantized.h"

namespace sinter {
namespace {

std::uint32_t bit_of(DType dtype) { return is_valid(dtype) ? 1U << static_cast<int>(dtype) : 0; }

}  // namespace

bool is_declarable(Op op, DType dtype) {
  if (static_cast<std::size_t>(op) >= std::size(kAllOps) || !is_valid(dtype)) return false;
  if (op == Op::kInput || op == Op::kDequantize || info(op).op_class == OpClass::kNamed) return false;
  return op == Op::kIota || op == Op::kRandomBits ? dtype == i64 : contains(info(op).dtypes, dtype);
}

OpSet OpSet::every_op(std::initializer_list<DType> dtypes) {
  OpSet set;
  for (const Op op : kAllOps) {
    for (const DType dtype : dtypes) {
      if (is_declarable(op, dtype)) set.add(op, {dtype});
    }
  }
  return set;
}

OpSet OpSet::everything() {
  static_assert(std::size(kAllDTypes) == 11);
  return every_op({boolean, u8, i8, i16, u32, i32, i64, f16, bf16, f32, f64});
}

std::vector<std::string> all_quantized_formats() {
  std::vector<std::string> names;
  for (const QuantFormat format : kAllQuantFormats) names.emplace_back(name(format));
  return names;
}

OpSet& OpSet::add(Op op, std::initializer_list<DType> dtypes) {
  for (const DType dtype : dtypes) {
    if (is_declarable(op, dtype)) continue;
    const bool is_op = static_cast<std::size_t>(op) < std::size(kAllOps);
    throw Error(ErrorCode::kInvalidArgument, "a backend cannot declare " +
                                                 std::string(is_op ? info(op).name : "invalid") + " in " +
                                                 std::string(name(dtype)));
  }
  for (const DType dtype : dtypes) masks_[static_cast<std::size_t>(op)] |= bit_of(dtype);
  return *this;
}

OpSet& OpSet::remove(Op op, DType dtype) {
  masks_[static_cast<std::size_t>(op)] &= ~bit_of(dtype);
  return *this;
}

OpSet& OpSet::remove(DType dtype) {
  for (const Op op : kAllOps) remove(op, dtype);
  return *this;
}

}  // namespace sinter
