#include "codegen/val.h"

#include "codegen/ir.h"
#include "sinter/error.h"

namespace sinter::codegen {
namespace {

namespace arith = mlir::arith;
using FloatIs = arith::CmpFPredicate;
using IntegerIs = arith::CmpIPredicate;

// MLIR's integers have no sign, so its verifier would not catch every mix-up.
Type common_type(const Val& a, const Val& b) {
  if (a.type() != b.type()) throw Error(ErrorCode::kInternal, "the operands of an instruction differ in type");
  return a.type();
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
Val binary(const Val& a, const Val& b) {
  const Type type = common_type(a, b);
  if (is_float(type)) return map_op<FloatOp>(type, {a, b});
  return is_signed(type) ? map_op<SignedOp>(type, {a, b}) : map_op<UnsignedOp>(type, {a, b});
}

Val compare(const Val& a, const Val& b, FloatIs floats, IntegerIs with_sign, IntegerIs without) {
  const Type type = common_type(a, b);
  if (type == Type::kBool) return compare(convert(a, Type::kU32), convert(b, Type::kU32), floats, with_sign, without);
  return map_parts(Type::kBool, {a, b}, [&](auto& builder, mlir::Type, mlir::ValueRange values) -> mlir::Value {
    if (is_float(type)) return arith::CmpFOp::create(builder, floats, values[0], values[1]);
    return arith::CmpIOp::create(builder, is_signed(type) ? with_sign : without, values[0], values[1]);
  });
}

bool is_on(const Val& a, DeviceKind kind) { return a.builder().target().kind == kind; }

Val reinterpret(const Val& a, Type type) { return {a.builder(), type, a.lanes(), a.parts()}; }

}  // namespace

Val Val::float_constant(Type type, double value) const {
  mlir::ImplicitLocOpBuilder& b = builder_->ir().b;
  const mlir::Value constant = arith::ConstantOp::create(b, b.getFloatAttr(part_type(*builder_, type, 1), value));
  return make_val(*builder_, type, 1, constant);
}

Val Val::integer_constant(Type type, std::int64_t value) const {
  mlir::ImplicitLocOpBuilder& b = builder_->ir().b;
  const llvm::APInt bits = llvm::APInt(64, static_cast<std::uint64_t>(value)).trunc(bit_width(type));
  const mlir::Value constant = arith::ConstantOp::create(b, b.getIntegerAttr(part_type(*builder_, type, 1), bits));
  return make_val(*builder_, type, 1, constant);
}

Val operator+(const Val& a, const Val& b) { return binary<arith::AddFOp, arith::AddIOp>(a, b); }
Val operator-(const Val& a, const Val& b) { return binary<arith::SubFOp, arith::SubIOp>(a, b); }
Val operator*(const Val& a, const Val& b) { return binary<arith::MulFOp, arith::MulIOp>(a, b); }
Val operator/(const Val& a, const Val& b) { return binary<arith::DivFOp, arith::DivUIOp>(a, b); }
Val operator%(const Val& a, const Val& b) { return map_op<arith::RemUIOp>(common_type(a, b), {a, b}); }
Val operator&(const Val& a, const Val& b) { return map_op<arith::AndIOp>(common_type(a, b), {a, b}); }
Val operator|(const Val& a, const Val& b) { return map_op<arith::OrIOp>(common_type(a, b), {a, b}); }
Val operator^(const Val& a, const Val& b) { return map_op<arith::XOrIOp>(common_type(a, b), {a, b}); }
Val operator<<(const Val& a, const Val& b) { return map_op<arith::ShLIOp>(common_type(a, b), {a, b}); }
Val operator>>(const Val& a, const Val& b) {
  const Type type = common_type(a, b);
  return is_signed(type) ? map_op<arith::ShRSIOp>(type, {a, b}) : map_op<arith::ShRUIOp>(type, {a, b});
}

Val operator==(const Val& a, const Val& b) { return compare(a, b, FloatIs::OEQ, IntegerIs::eq, IntegerIs::eq); }
Val operator!=(const Val& a, const Val& b) { return compare(a, b, FloatIs::UNE, IntegerIs::ne, IntegerIs::ne); }
Val operator<(const Val& a, const Val& b) { return compare(a, b, FloatIs::OLT, IntegerIs::slt, IntegerIs::ult); }
Val operator<=(const Val& a, const Val& b) { return compare(a, b, FloatIs::OLE, IntegerIs::sle, IntegerIs::ule); }
Val operator>(const Val& a, const Val& b) { return b < a; }
Val operator>=(const Val& a, const Val& b) { return b <= a; }

Val min(const Val& a, const Val& b) {
  if (!is_float(a.type())) return select(b < a, b, a);
  if (is_on(a, DeviceKind::kCuda)) return map_op<arith::MinimumFOp>(common_type(a, b), {a, b});
  return select((b < a) | is_nan(b), b, a);
}

Val max(const Val& a, const Val& b) {
  if (!is_float(a.type())) return select(b > a, b, a);
  if (is_on(a, DeviceKind::kCuda)) return map_op<arith::MaximumFOp>(common_type(a, b), {a, b});
  return select((b > a) | is_nan(b), b, a);
}

Val copysign(const Val& a, const Val& b) {
  const Type bits = unsigned_type(common_type(a, b));
  const std::uint64_t sign = std::uint64_t{1} << (bit_width(bits) - 1);
  return bitcast((bitcast(a, bits) & (sign - 1)) | (bitcast(b, bits) & sign), a.type());
}

Val operator-(const Val& a) {
  if (is_float(a.type())) return map_op<arith::NegFOp>(a.type(), {a});
  if (is_on(a, DeviceKind::kCpu)) return 0 - a;
  // NVIDIA's compilers take an abs never to be negative, which is wrong for the least integer. They cannot recognise
  // one, however it is written, if they cannot see the zero.
  return a.builder().hidden_zero(a.type()) - a;
}

Val operator~(const Val& a) { return a ^ -1; }

Val select(const Val& condition, const Val& if_true, const Val& if_false) {
  return map_op<arith::SelectOp>(common_type(if_true, if_false), {condition, if_true, if_false});
}

Val mad(const Val& a, const Val& b, const Val& c) {
  if (!is_float(a.type()) || (is_on(a, DeviceKind::kCpu) && !has_fma(a))) return (a * b) + c;
  return map_op<mlir::math::FmaOp>(common_type(a, b), {a, b, c});
}

bool has_fma(const Val& a) { return a.builder().has_fma(); }
bool has_exact_division(const Val& a) { return !is_on(a, DeviceKind::kVulkan); }

Val abs(const Val& a) {
  if (is_float(a.type())) return map_op<mlir::math::AbsFOp>(a.type(), {a});
  return is_signed(a.type()) ? select(a < 0, -a, a) : a;
}

Val floor(const Val& a) { return map_op<mlir::math::FloorOp>(a.type(), {a}); }
Val ceil(const Val& a) { return map_op<mlir::math::CeilOp>(a.type(), {a}); }
Val trunc(const Val& a) {
  if (is_on(a, DeviceKind::kVulkan)) return copysign(floor(abs(a)), a);  // MLIR cannot spell GLSL's trunc.
  return map_op<mlir::math::TruncOp>(a.type(), {a});
}
Val round_even(const Val& a) {
  if (a.type() != Type::kF64 || !is_on(a, DeviceKind::kVulkan)) return map_op<mlir::math::RoundEvenOp>(a.type(), {a});
  // Without AVX-512, lavapipe's own leaves a large f64 unrounded, and drops the sign of a zero.
  const Val below = floor(abs(a));
  const Val excess = abs(a) - below;
  const Val is_odd = 2 * floor(below * 0.5) != below;
  return copysign(select((excess > 0.5) | ((excess == 0.5) & is_odd), below + 1, below), a);
}
Val sqrt(const Val& a) { return map_op<mlir::math::SqrtOp>(a.type(), {a}); }
Val is_nan(const Val& a) { return compare(a, a, FloatIs::UNO, {}, {}); }

bool has_approximations(const Val& a) { return is_on(a, DeviceKind::kCuda) && a.type() == Type::kF32; }
Val approximate_exp2(const Val& a) { return a.builder().approximate(Approximation::kExp2, a); }
Val approximate_reciprocal(const Val& a) { return a.builder().approximate(Approximation::kReciprocal, a); }
Val approximate_rsqrt(const Val& a) { return a.builder().approximate(Approximation::kRsqrt, a); }

Val convert(const Val& a, Type type) {
  const Type from = a.type();
  if (from == type) return a;
  if (type == Type::kBool) return a != 0;
  if (from == Type::kBool) return select(a, a.constant(type, 1), a.constant(type, 0));
  const bool grows = bit_width(type) > bit_width(from);
  if (is_float(from) && is_float(type)) {
    return grows ? map_op<arith::ExtFOp>(type, {a}) : map_op<arith::TruncFOp>(type, {a});
  }
  if (is_float(from)) return is_signed(type) ? map_op<arith::FPToSIOp>(type, {a}) : map_op<arith::FPToUIOp>(type, {a});
  if (is_float(type)) return is_signed(from) ? map_op<arith::SIToFPOp>(type, {a}) : map_op<arith::UIToFPOp>(type, {a});
  if (bit_width(type) == bit_width(from)) return reinterpret(a, type);
  if (!grows) return map_op<arith::TruncIOp>(type, {a});
  if (is_signed(from) && is_on(a, DeviceKind::kVulkan)) {
    // By halves, since Mesa 22 gives the wrong answer when a sign-extended value is compared with a constant.
    return map_op<arith::ExtUIOp>(type, {a}) | (map_op<arith::ExtUIOp>(type, {a >> 31}) << 32);
  }
  return is_signed(from) ? map_op<arith::ExtSIOp>(type, {a}) : map_op<arith::ExtUIOp>(type, {a});
}

Val bitcast(const Val& a, Type type) {
  return is_float(a.type()) == is_float(type) ? reinterpret(a, type) : map_op<arith::BitcastOp>(type, {a});
}

Val multiply_high(const Val& a, const Val& b) {
  return map_parts(common_type(a, b), {a, b}, [](auto& builder, mlir::Type, mlir::ValueRange values) -> mlir::Value {
    return arith::MulUIExtendedOp::create(builder, values[0], values[1]).getHigh();
  });
}

}  // namespace sinter::codegen
