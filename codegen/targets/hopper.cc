#include "codegen/targets/hopper.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace sinter::codegen {
namespace {

using absl::StrCat;

// The names of consecutive operands, as in "$2, $3".
std::string operand_list(int first, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) absl::StrAppend(&text, i == 0 ? "$" : ", $", first + i);
  return text;
}

Val as_word(const Val& condition) { return convert(condition, Type::kU32); }

// Defines the register `name` as a matrix's descriptor, given the operand that has the address of its tile. From the
// low end: the address, the step between panels, the step between groups of eight lines, all in units of 16 bytes and
// 16 bits apart; and the kind of swizzle in the top two bits. As text, it is not hoisted out of a loop to fill
// registers.
std::string descriptor(const char* name, int operand, const SwizzledMatrix& matrix) {
  constexpr int kSwizzle128 = 1 << 30;
  const int panel_step = matrix.lines_run_along_depth ? 1 : matrix.panel_bytes >> 4;
  return StrCat("add.u32 low, $", operand, ", ", (matrix.further >> 4) | (panel_step << 16), "; mov.b64 ", name,
                ", {low, ", kSwizzle128 | (CudaBuilder::kSharedAlignment >> 4), "}; ");
}

}  // namespace

Hopper::Hopper(CudaBuilder& gpu) : gpu_(gpu) { gpu.need("sm_90a"); }

Val Hopper::uniform(const Val& a) const { return gpu_.ptx("shfl.sync.idx.b32 $0, $1, 0, 31, -1;", {a}, Type::kU32, 1); }

Val Hopper::is_elected() const {
  return gpu_.ptx("{ .reg .pred p; elect.sync _|p, -1; selp.u32 $0, 1, 0, p; }", {}, Type::kU32, 1) != 0;
}

void Hopper::warp_barrier() const { gpu_.ptx("bar.warp.sync -1;"); }
void Hopper::wait_at(const Val& number, int threads) const {
  gpu_.ptx(StrCat("bar.sync $0, ", threads, ";"), {number});
}

void Hopper::arrive_at(const Val& number, int threads) const {
  gpu_.ptx(StrCat("bar.arrive $0, ", threads, ";"), {number});
}

Val Hopper::in_any_thread(const Val& condition) const {
  return gpu_.ptx("{ .reg .pred p; setp.ne.u32 p, $1, 0; barrier.red.or.pred p, 0, p; selp.u32 $0, 1, 0, p; }",
                  {as_word(condition)}, Type::kU32, 1) != 0;
}

void Hopper::make_barrier(const Val& barrier, int arrivals) const {
  gpu_.ptx(StrCat("mbarrier.init.shared::cta.b64 [$0], ", arrivals, ";"), {address(barrier)});
}

void Hopper::publish_barriers() const { gpu_.ptx("fence.mbarrier_init.release.cluster;"); }

void Hopper::arrive_expecting(const Val& barrier, int bytes) const {
  gpu_.ptx(StrCat("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], ", bytes, ";"), {address(barrier)});
}

void Hopper::arrive(const Val& barrier, const Val& condition, const Val& rank) const {
  if (!rank.defined()) {
    gpu_.ptx("{ .reg .pred p; setp.ne.u32 p, $1, 0; @p mbarrier.arrive.shared::cta.b64 _, [$0]; }",
             {address(barrier), as_word(condition)});
    return;
  }
  gpu_.ptx(
      "{ .reg .pred p; .reg .b32 a; setp.ne.u32 p, $1, 0; mapa.shared::cluster.u32 a, $0, $2;"
      " @p mbarrier.arrive.shared::cluster.b64 _, [a]; }",
      {address(barrier), as_word(condition), rank});
}

void Hopper::await_phase(const Val& barrier, const Val& parity) const {
  gpu_.ptx("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [$0], $1; @!p bra again; }",
           {address(barrier), parity});
}

void Hopper::prefetch_map(int map) const { gpu_.ptx("prefetch.tensormap [$0];", {gpu_.tensor_map(map)}); }

void Hopper::copy(const BulkCopy& copy) const {
  const auto axes = static_cast<int>(copy.coordinates.size());
  Vals operands{address(copy.destination), gpu_.tensor_map(copy.map), address(copy.barrier), join(copy.coordinates)};
  std::string text = "{ .reg .b16 x, y; ";
  std::string mode;
  std::string multicast;
  std::string rest;
  if (!copy.tap.empty()) {
    operands.push_back(join(copy.tap));
    absl::StrAppend(&text, "cvt.u16.u32 x, $", 3 + axes, "; cvt.u16.u32 y, $", 4 + axes, "; ");
    mode = ".im2col";
    rest = ", {x, y}";
  }
  if (copy.receivers > 1) {
    multicast = ".multicast::cluster";
    absl::StrAppend(&rest, ", ", (1 << copy.receivers) - 1);
  }
  absl::StrAppend(&text, "cp.async.bulk.tensor.", axes, "d.shared::cluster.global", mode,
                  ".mbarrier::complete_tx::bytes", multicast, " [$0], [$1, {", operand_list(3, axes), "}], [$2]", rest,
                  "; }");
  gpu_.ptx(text, operands);
}

void Hopper::publish_shared() const { gpu_.ptx("fence.proxy.async.shared::cta;"); }
void Hopper::begin_products() const { gpu_.ptx("wgmma.fence.sync.aligned;"); }
void Hopper::commit_products() const { gpu_.ptx("wgmma.commit_group.sync.aligned;"); }
void Hopper::wait_for_products(int pending) const { gpu_.ptx(StrCat("wgmma.wait_group.sync.aligned ", pending, ";")); }
Val Hopper::pin(const Val& a) const { return gpu_.ptx_in_place("", a, {}); }

// In a cluster, an address also has the workgroup's rank.
Val Hopper::address_field(const SwizzledMatrix& matrix) const {
  constexpr std::uint32_t kAddressMask = 0x3ffff;
  return (address(matrix.offset) & kAddressMask) >> 4;
}

Val Hopper::multiply(DType dtype, int columns, const SwizzledMatrix& a, const SwizzledMatrix& b, const Val& c) const {
  return product(dtype, columns, address_field(a), &a, b, c);
}

Val Hopper::multiply(DType dtype, const Val& a, const SwizzledMatrix& b, const Val& c) const {
  return product(dtype, 2 * c.lanes(), a, nullptr, b, c);
}

// `a` is the address of `described_a`, or else a fragment.
Val Hopper::product(DType dtype, int columns, const Val& a, const SwizzledMatrix* described_a, const SwizzledMatrix& b,
                    const Val& c) const {
  const auto transposes = [](const SwizzledMatrix& matrix) { return matrix.lines_run_along_depth ? ", 0" : ", 1"; };
  const int lanes = columns / 2;
  const bool is_fragment = described_a == nullptr;
  const std::string text =
      StrCat("{ .reg .b32 low; .reg .b64 a, b; ", is_fragment ? "" : descriptor("a", lanes, *described_a),
             descriptor("b", lanes + a.lanes(), b), "wgmma.mma_async.sync.aligned.m64n", columns, "k16.f32.",
             dtype == f16 ? "f16.f16" : "bf16.bf16", " {", operand_list(0, lanes), "}, ",
             is_fragment ? StrCat("{", operand_list(lanes, a.lanes()), "}") : "a", ", b, ", c.defined() ? 1 : 0,
             ", 1, 1", is_fragment ? "" : transposes(*described_a), transposes(b), "; }");
  const Vals operands{a, address_field(b)};
  return c.defined() ? gpu_.ptx_in_place(text, c, operands) : gpu_.ptx(text, operands, Type::kF32, lanes);
}

}  // namespace sinter::codegen
