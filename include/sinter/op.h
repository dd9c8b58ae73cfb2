// The primitives that every tensor op is made of. `ops.def` defines them.
#pragma once

#include <cstdint>
#include <string_view>

#include "sinter/dtype.h"
#include "sinter/export.h"

namespace sinter {

/// A primitive.
enum class Op : std::uint8_t {
#define SINTER_OP(enumerator, ...) enumerator,
#include "sinter/ops.def"
#undef SINTER_OP
};

/// Every primitive, in the order of the enumeration.
inline constexpr Op kAllOps[] = {
#define SINTER_OP(enumerator, ...) Op::enumerator,
#include "sinter/ops.def"
#undef SINTER_OP
};

/// How the elements of a result depend on those of the operands.
enum class OpClass : std::uint8_t { kSource, kMovement, kElementwise, kReduction, kContraction, kAlongAxis, kNamed };
/// The dtypes that an op accepts. `kBits` is the integers and `boolean`.
enum class DTypeSet : std::uint8_t { kAny, kNumeric, kFloating, kInteger, kBits };
/// How an op's dtype follows from its operands'.
enum class ResultRule : std::uint8_t { kSame, kBool, kOwn };

/// One row of the op table.
struct OpInfo {
  std::string_view name;
  OpClass op_class;
  int operands;
  DTypeSet dtypes;
  ResultRule result;
  int cost;
};

/// The op's row in the table.
SINTER_API const OpInfo& info(Op op);
/// Whether the op reads indices that may be out of range, and so has a check slot.
constexpr bool checks_indices(Op op) { return op == Op::kTake || op == Op::kScatter; }
/// Whether `dtype` is in the set.
SINTER_API bool contains(DTypeSet set, DType dtype);

}  // namespace sinter
