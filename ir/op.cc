#include "sinter/op.h"

#include <cstddef>

namespace sinter {
namespace {

constexpr OpInfo kOpTable[] = {
#define SINTER_OP(enumerator, name, op_class, operands, dtypes, result, cost) \
  {name, OpClass::op_class, operands, DTypeSet::dtypes, ResultRule::result, cost},
#include "sinter/ops.def"
#undef SINTER_OP
};

}  // namespace

const OpInfo& info(Op op) { return kOpTable[static_cast<std::size_t>(op)]; }

bool contains(DTypeSet set, DType dtype) {
  switch (set) {
    case DTypeSet::kAny:
      return true;
    case DTypeSet::kNumeric:
      return dtype != boolean;
    case DTypeSet::kFloating:
      return is_floating(dtype);
    case DTypeSet::kInteger:
      return is_integer(dtype);
    case DTypeSet::kBits:
      return !is_floating(dtype);
  }
  return false;
}

}  // namespace sinter
