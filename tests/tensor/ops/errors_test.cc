// One small case for each mistake that an op reports.
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"

namespace sinter {
namespace {

constexpr ErrorCode kArgument = ErrorCode::kInvalidArgument;
constexpr ErrorCode kShape = ErrorCode::kShapeMismatch;
constexpr ErrorCode kDType = ErrorCode::kDTypeMismatch;
constexpr std::int64_t kHuge = std::int64_t{1} << 40;
constexpr std::int64_t kGreatest = std::numeric_limits<std::int64_t>::max();

// The call must throw `code`, with a message that starts with `start` and ends with the caller's line.
void expect_error(const std::function<void()>& call, ErrorCode code, const std::string& start,
                  Location here = Location::current()) {
  const std::string place = std::string("; at ") + here.file_name() + ":" + std::to_string(here.line());
  try {
    call();
    ADD_FAILURE() << "nothing was thrown" << place;
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_EQ(error.code(), code) << message;
    EXPECT_TRUE(message.starts_with(start) && message.ends_with(place)) << message << "\nexpected " << start << place;
  }
}

Shape with_rank(int rank) { return std::vector<std::int64_t>(rank, 1); }

class OpErrors : public testing::Test {
 protected:
  Tensor x = ones({2, 3});
  Tensor v = ones({4}, i8);
  Tensor flags = ones({3}, boolean);
  Tensor empty = ones({2, 0});
};

TEST_F(OpErrors, NameTheOpTheOperandsAndTheLine) {
  const std::string message = "add: shapes (2, 3) and (4) do not broadcast; given f32 (2, 3), i8 (4); at";
  expect_error([&] { x + v; }, kShape, message);
  expect_error([&] { add(x, v); }, kShape, message);
  expect_error([&] { x += v; }, kShape, message);
  expect_error([&] { (void)(x > v); }, kShape, "greater: shapes (2, 3) and (4)");
  expect_error([&] { ~x; }, kDType, "bitwise_invert: needs an integer or boolean dtype, not f32; given f32 (2, 3)");
}

TEST_F(OpErrors, AReadNeedsRoomForTheElements) {
  expect_error([&] { (void)x.item<float>(); }, kShape, "item: needs exactly one element; given f32 (2, 3)");
  expect_error([&] { x.read(f32, {}); }, kShape, "read: there are 6 elements, and room for 0; given f32 (2, 3)");
#ifndef SINTER_SANITIZED  // There, a `new` that fails ends the process.
  const Tensor beyond_any_host = zeros({kHuge, 1 << 18});
  expect_error([&] { (void)beyond_any_host.to_vector<float>(); }, ErrorCode::kOutOfMemory, "read: the host has no");
#endif
}

TEST_F(OpErrors, AnUndefinedTensorIsNoOperand) {
  expect_error([&] { x* Tensor(); }, kArgument, "multiply: an operand is undefined");
  expect_error([&] { sum(Tensor()); }, kArgument, "sum: an operand is undefined");
  expect_error([&] { concat({x, Tensor()}); }, kArgument, "concat: an operand is undefined");
  expect_error([&] { layer_norm(x, Tensor()); }, kArgument, "layer_norm: an operand is undefined");
  expect_error([&] { zeros_like(Tensor()); }, kArgument, "zeros_like: an operand is undefined");
  expect_error([&] { maximum(1, 2); }, kArgument, "maximum: one operand must be a tensor");
}

TEST_F(OpErrors, ANumberOutsideTheEnumerationIsNoDType) {
  const auto bad = static_cast<DType>(200);
  EXPECT_EQ(name(bad), "invalid");
  expect_error([&] { zeros({1}, bad); }, kArgument, "zeros: 200 is not a dtype");
  expect_error([&] { full_like(x, 1, bad); }, kArgument, "full_like: 200 is not a dtype");
  expect_error([&] { tensor(std::span<const std::byte>(), {0}, bad); }, kArgument, "tensor: 200 is not a dtype");
  expect_error([&] { astype(x, bad); }, kArgument, "astype: 200 is not a dtype");
  expect_error([&] { arange(3, bad); }, kArgument, "arange: 200 is not a dtype");
  expect_error([&] { linspace(0, 1, 3, bad); }, kArgument, "linspace: 200 is not a dtype");
  expect_error([&] { eye(2, bad); }, kArgument, "eye: 200 is not a dtype");
  expect_error([&] { random::normal({1}, bad); }, kArgument, "random::normal: 200 is not a dtype");
  expect_error([&] { x.read(bad, {}); }, kArgument, "read: 200 is not a dtype");
  EXPECT_THROW(result_type(f32, bad), Error);
}

TEST_F(OpErrors, OperandsMustShareADevice) {
  const Device other = devices().front();
  if (other == x.device()) GTEST_SKIP() << "there is only one device";
  const Tensor far = ones({3}, f32, other);
  expect_error([&] { x + far; }, ErrorCode::kDeviceMismatch, "add: the operands are on cpu and " + to_string(other));
  expect_error([&] { rms_norm(x, far); }, ErrorCode::kDeviceMismatch, "rms_norm: the operands are on");
}

TEST_F(OpErrors, OpsRefuseDTypesThatTheyAreNotDefinedFor) {
  expect_error([&] { flags - flags; }, kDType, "subtract: needs a numeric dtype, not boolean");
  expect_error([&] { -flags; }, kDType, "negative: needs a numeric dtype");
  expect_error([&] { relu(flags); }, kDType, "relu: needs a numeric dtype");
  expect_error([&] { matmul(flags, flags); }, kDType, "matmul: needs a numeric dtype");
  expect_error([&] { flags << flags; }, kDType, "bitwise_left_shift: needs an integer dtype");
  expect_error([&] { v | 1.0; }, kDType, "bitwise_or: needs an integer or boolean dtype, not f32");
  expect_error([&] { where(x, x, x); }, kDType, "where: the condition must be boolean");
  expect_error([&] { take(v, x); }, kDType, "take: the indices must be integers");
  expect_error([&] { arange(0, 1, 0.5, i32); }, kDType, "arange: needs a floating dtype");
  expect_error([&] { linspace(0, 1, 3, i32); }, kDType, "linspace: needs a floating dtype");
  expect_error([&] { random::uniform({2}, i32); }, kDType, "random::uniform: needs a floating dtype");
}

TEST_F(OpErrors, ANumberMustFitAnIntegerDType) {
  expect_error([&] { v + 128; }, kArgument, "add: i8 cannot hold the number 128; given i8 (4)");
  expect_error([&] { (void)(-1 < ones({1}, u32)); }, kArgument, "less: u32 cannot hold the number -1");
  expect_error([&] { flags + ~0ULL; }, kArgument, "add: i64 cannot hold the number 18446744073709551615");
  expect_error([&] { clip(v, {}, 200); }, kArgument, "clip: i8 cannot hold the number 200");
  expect_error([&] { full({1}, 0.1, i32); }, kArgument, "full: i32 cannot hold the number 0.1;");
  expect_error([&] { pad(v, 0, 1, 1, NAN); }, kArgument, "pad: i8 cannot hold the number nan");
  expect_error([&] { arange(257, u8); }, kArgument, "arange: u8 cannot hold the number 256");
}

TEST_F(OpErrors, ShapesHaveLimits) {
  const Tensor tall = ones({kHuge, 1});
  const Tensor deep = ones(with_rank(kMaxRank));
  expect_error([&] { zeros({2, -1}); }, kArgument, "zeros: shape (2, -1) has a negative extent");
  expect_error([&] { ones({kHuge, 0, kHuge}); }, kArgument, "ones: shape (1099511627776, 0, 1099511627776) has too");
  expect_error([&] { tall + ones({kHuge}); }, kArgument, "add: shape (1099511627776, 1099511627776) has too many");
  expect_error([&] { matmul(tall, ones({1, kHuge})); }, kArgument, "matmul: shape (1099511627776, 1099511627776)");
  expect_error([&] { pad(v, 0, kGreatest, kGreatest); }, kArgument, "pad: the result would have too many elements");
  expect_error([&] { arange(1e30); }, kArgument, "arange: shape (9223372036854775807) has too many elements");
  expect_error([&] { zeros(with_rank(33)); }, kArgument, "zeros: the result would have 33 axes, and the most is 32");
  expect_error([&] { expand_dims(deep); }, kArgument, "expand_dims: the result would have 33 axes");
  expect_error([&] { take(deep, zeros({1, 1}, i64), 0); }, kArgument, "take: the result would have 33 axes");
}

TEST_F(OpErrors, AxesMustExistAndDiffer) {
  expect_error([&] { mean(x, 2); }, kArgument, "mean: axis 2 is out of range for rank 2; given f32 (2, 3)");
  expect_error([&] { softmax(x, -3); }, kArgument, "softmax: axis -3 is out of range");
  expect_error([&] { cumsum(x, kHuge); }, kArgument, "cumsum: axis 1099511627776 is out of range");
  expect_error([&] { softmax(x, ~std::size_t{0}); }, kArgument, "softmax: axis 9223372036854775807 is out of range");
  expect_error([&] { flip(x, kHuge); }, kArgument, "flip: axis 1099511627776 is out of range");
  expect_error([&] { std(x, {1, -1}); }, kArgument, "std: axis 1 is named twice");
  expect_error([&] { permute_dims(x, {1}); }, kArgument, "permute_dims: the order (1) does not name every axis");
  expect_error([&] { moveaxis(x, {0, 1}, 0); }, kArgument, "moveaxis: cannot move 2 axes to 1 places");
  expect_error([&] { take(x, v); }, kArgument, "take: needs an axis");
}

TEST_F(OpErrors, ShapesMustFitTheOp) {
  expect_error([&] { tensor({1, 2, 3}, {2}); }, kShape,
               "tensor: shape (2) needs 2 values of i32, and the data holds 3");
  expect_error([&] { reshape(x, {4, -1}); }, kShape, "reshape: shape (4, -1) cannot hold exactly 6 elements");
  expect_error([&] { reshape(x, {-1, -1}); }, kArgument, "reshape: shape (-1, -1) has more than one -1");
  expect_error([&] { reshape(empty, {0, -1}); }, kArgument, "reshape: the -1 in shape (0, -1) could be any extent");
  expect_error([&] { broadcast_to(x, {3}); }, kShape, "broadcast_to: cannot broadcast to (3)");
  expect_error([&] { squeeze(x, 0); }, kShape, "squeeze: axis 0 does not have extent 1");
  expect_error([&] { matrix_transpose(v); }, kShape, "matrix_transpose: needs at least two axes");
  expect_error([&] { concat({x, x, empty}); }, kShape, "concat: tensor 2 has shape (2, 0), which differs from (2, 3)");
  expect_error([&] { where(flags, v, 0); }, kShape, "where: shapes (3) and (4) do not broadcast");
  expect_error([&] { matmul(x, x); }, kShape, "matmul: the inner extents 3 and 2 differ; given f32 (2, 3), f32 (2, 3)");
  expect_error([&] { matmul(sum(x), x); }, kShape, "matmul: each operand needs at least one axis");
  expect_error([&] { matmul(ones({2, 1, 1}), ones({3, 1, 1})); }, kShape, "matmul: shapes (2) and (3) do not");
  expect_error([&] { linear(v, x); }, kShape, "linear: needs an input of shape (..., in)");
  expect_error([&] { linear(x, x, v); }, kShape, "linear: needs a bias of shape (2)");
  expect_error([&] { layer_norm(x, {2}); }, kShape, "layer_norm: the normalized shape (2) is not");
  expect_error([&] { rms_norm(x, {3}, v); }, kShape, "rms_norm: a weight or a bias must have the normalized shape (3)");
}

TEST_F(OpErrors, NothingCanBePickedFromNothing) {
  expect_error([&] { max(empty); }, kShape, "max: a reduced axis has no elements; given f32 (2, 0)");
  expect_error([&] { argmin(empty, 1); }, kShape, "argmin: a reduced axis has no elements");
  expect_error([&] { take(empty, v, 1); }, ErrorCode::kIndexOutOfRange, "take: axis 1 is empty");
  expect_error([&] { concat({}); }, kArgument, "concat: needs at least one tensor");
}

TEST_F(OpErrors, OtherArgumentsMustMakeSense) {
  expect_error([&] { slice(x, 0, 0, 1, 0); }, kArgument, "slice: the step must not be zero");
  expect_error([&] { pad(x, 0, -1, 0); }, kArgument, "pad: the widths -1 and 0 must not be negative");
  expect_error([&] { arange(0, 1, 0); }, kArgument, "arange: the bounds and the step must be finite");
  expect_error([&] { var(x, 0, false, NAN); }, kArgument, "var: the correction must be finite");
  expect_error([&] { layer_norm(x, {3}, {}, {}, -1); }, kArgument, "layer_norm: eps (-1) must be finite");
  expect_error([&] { random::uniform({1}, f32, 1, 0); }, kArgument, "random::uniform: [1, 0) is not a finite range");
  expect_error([&] { random::uniform({1}, f16, 0, 1e6); }, kArgument, "random::uniform: [0, 1e+06) is not a finite");
  expect_error([&] { random::normal({1}, f32, 0, -1); }, kArgument, "random::normal: the mean (0) and the deviation");
  expect_error([&] { random::split({}, -1); }, kArgument, "random::split: cannot make -1 keys");
}

TEST_F(OpErrors, PiecesMustFitTheAxis) {
  expect_error([&] { split(x, 0); }, kArgument, "split: the size (0) must be positive");
  expect_error([&] { split(x, {1}); }, kShape, "split: the sizes (1) do not add up to 2, the extent of axis 0");
  expect_error([&] { split(x, {kGreatest, kGreatest, 4}); }, kShape, "split: the sizes");
  expect_error([&] { split(x, {3, -1}); }, kArgument, "split: the sizes (3, -1) must not be negative");
  expect_error([&] { chunk(x, 0); }, kArgument, "chunk: the number of chunks (0) must be positive");
  expect_error([&] { unstack(x, 2); }, kArgument, "unstack: axis 2 is out of range");
  expect_error([&] { unstack(ones({kHuge})); }, kArgument, "unstack: there would be 1099511627776 pieces");
  expect_error([&] { stack({}); }, kArgument, "stack: needs at least one tensor");
  expect_error([&] { stack({x, empty}); }, kShape, "stack: tensor 1 has shape (2, 0), which differs from (2, 3)");
}

TEST_F(OpErrors, RepetitionsNeedCountsThatMakeAShape) {
  expect_error([&] { tile(x, {-1}); }, kArgument, "tile: a count (-1) must not be negative");
  expect_error([&] { tile(x, {kHuge, kHuge}); }, kArgument, "tile: shape");
  expect_error([&] { repeat(x, kGreatest, 0); }, kArgument, "repeat: the result would have too many elements");
  expect_error([&] { roll(x, {1, 2}, 0); }, kArgument, "roll: there are 2 shifts for 1 axes");
  expect_error([&] { roll(x, 1, -3); }, kArgument, "roll: axis -3 is out of range");
  expect_error([&] { roll(Tensor(), 1, 0); }, kArgument, "roll: an operand is undefined");
}

TEST_F(OpErrors, AStridedViewStaysInsideItsTensor) {
  constexpr ErrorCode kRange = ErrorCode::kIndexOutOfRange;
  const std::string outside = "as_strided: the view of shape (2), strides (5) and offset 1 reaches outside";
  expect_error([&] { as_strided(x, {2}, {5}, 1); }, kRange, outside);
  expect_error([&] { as_strided(x, {2, 2}, {-1, -2}, 2); }, kRange, "as_strided: the view");
  expect_error([&] { as_strided(x, {5}, {kGreatest / 2 + 1}); }, kRange, "as_strided: the view");
  expect_error([&] { as_strided(empty, {}, {}); }, kRange, "as_strided: the view");
  expect_error([&] { as_strided(x, {2}, {}); }, kArgument, "as_strided: the view");
  expect_error([&] { as_strided_scatter(x, 1, {7}, {1}); }, kRange, "as_strided_scatter: the view");
  expect_error([&] { as_strided_scatter(x, 1, {2, 3}, {2, 1}); }, kArgument, "as_strided_scatter: the view");
  expect_error([&] { as_strided_scatter(x, v, {3}, {1}); }, kShape, "as_strided_scatter: the values do not broadcast");
  expect_error([&] { as_strided_scatter(v, 300, {3}, {1}); }, kArgument, "as_strided_scatter: i8 cannot hold");
}

TEST_F(OpErrors, EinsumSaysWhatIsWrongWithAnEquation) {
  const auto expect = [](const std::string& equation, const std::vector<Tensor>& operands, ErrorCode code,
                         const std::string& problem, Location here = Location::current()) {
    expect_error([&] { einsum(equation, operands, here); }, code, "einsum: in \"" + equation + "\", " + problem, here);
  };
  expect("ij,jk", {x}, kArgument, "there are 2 terms for 1 operands");
  expect("", {}, kArgument, "there are 1 terms for 0 operands");
  expect("ij->i->j", {x}, kArgument, "there is more than one ->");
  expect("i1", {x}, kArgument, "'1' is neither a letter nor part of an ellipsis");
  expect("i..", {x}, kArgument, "'.' is neither");
  expect("...i...", {x}, kArgument, "a term has more than one ellipsis");
  expect("ij->k", {x}, kArgument, "no operand has the output's label k");
  expect("ij->ii", {x}, kArgument, "the output repeats label i");
  expect("i", {x}, kShape, "operand 0 has 1 labels for 2 axes");
  expect("...ijk", {x}, kShape, "operand 0 has 3 labels for 2 axes");
  expect("ii", {ones({1, 3})}, kShape, "label i is repeated in operand 0 with the extents 1 and 3");
  expect("ij,jk", {x, x}, kShape, "label j has extent 2 in operand 1, and 3 in an earlier one");
  expect("...,...", {x, v}, kShape, "axis -1 of the ellipsis has extent 4 in operand 1");
  expect_error([&] { einsum("i", {flags}); }, kDType, "einsum: needs a numeric dtype");
  expect_error([&] { einsum("i,j", {ones({kHuge}), ones({kHuge})}); }, kArgument, "einsum: shape");
}

TEST_F(OpErrors, LookupsAndTrianglesNeedTheirRanks) {
  expect_error([&] { index_select(x, 0, ones({1, 1}, i32)); }, kShape, "index_select: the indices must have at most");
  expect_error([&] { embedding(x, x); }, kDType, "embedding: the indices must be integers");
  expect_error([&] { embedding(v, v); }, kShape, "embedding: the weight must have two axes");
  expect_error([&] { triu(v); }, kShape, "triu: needs at least two axes");
}

TEST_F(OpErrors, DropoutNeedsFloatsAndAProbability) {
  expect_error([&] { dropout(x, 1.5); }, kArgument, "dropout: the probability (1.5) must be from 0 to 1");
  expect_error([&] { dropout(x, NAN, false); }, kArgument, "dropout: the probability");
  expect_error([&] { dropout(v); }, kDType, "dropout: needs a floating dtype");
}

TEST_F(OpErrors, RopeNeedsPairsAndAnAngleForEach) {
  const Tensor even = ones({2, 6});
  expect_error([&] { rope(x); }, kShape, "rope: the input needs a last axis of even extent");
  expect_error([&] { rope(v); }, kShape, "rope: needs at least two axes");
  expect_error([&] { rope(even, x, even); }, kShape, "rope: each table needs a last extent of 3");
  expect_error([&] { rope(even, v); }, kShape, "rope: the positions must broadcast to (2)");
  expect_error([&] { rope(even, {.base = 0}); }, kArgument, "rope: the base (0) must be finite and positive");
}

TEST_F(OpErrors, IndicesMustBeIntegersThatFitTheTensor) {
  const Tensor indices = zeros({2, 4}, i32);
  expect_error([&] { gather(x, 2, indices); }, kArgument, "gather: axis 2 is out of range");
  expect_error([&] { gather(x, 0, x); }, kDType, "gather: the indices must be of an integer dtype");
  expect_error([&] { gather(x, 0, v); }, kShape, "gather: the indices must have as many axes as the tensor");
  expect_error([&] { gather(x, 0, indices); }, kShape, "gather: the indices are longer than the tensor along axis 1");
  expect_error([&] { gather(empty, 1, indices); }, ErrorCode::kIndexOutOfRange, "gather: axis 1 is empty");
  expect_error([&] { scatter(x, 1, indices, x); }, kShape, "scatter: the indices are longer than the source");
  expect_error([&] { scatter(v, 0, v, 300); }, kArgument, "scatter: i8 cannot hold the number 300");
  expect_error([&] { scatter_add(x, 1, indices, indices); }, kDType, "scatter_add: what is written must have");
  expect_error([&] { index_add(x, 1, indices, x); }, kShape, "index_add: the indices must have at most one axis");
  expect_error([&] { index_add(x, 1, v, x); }, kShape, "index_add: the source must have shape (2, 4)");
  expect_error([&] { index_add(v, 0, v, v, 0.5); }, kArgument, "index_add: i8 cannot hold the number 0.5");
}

TEST_F(OpErrors, AnUpdateMustBeASliceInsideTheTensor) {
  constexpr ErrorCode kRange = ErrorCode::kIndexOutOfRange;
  expect_error([&] { slice_update(x, 1, 1, x); }, kRange, "slice_update: 3 entries from 1 on do not fit axis 1");
  expect_error([&] { slice_update(x, 1, -4, x); }, kRange, "slice_update: 3 entries from -4 on");
  expect_error([&] { slice_update(x, 1, kGreatest, x); }, kRange, "slice_update: 3 entries from");
  expect_error([&] { slice_update(x, 1, 0.0, x); }, kDType, "slice_update: the start must be an integer");
  expect_error([&] { slice_update(x, 1, x, x); }, kDType, "slice_update: the start must be of an integer dtype");
  expect_error([&] { slice_update(x, 1, v, x); }, kShape, "slice_update: the start must have one element");
  expect_error([&] { slice_update(x, 0, 0, ones({3})); }, kShape, "slice_update: the update is not a slice");
  expect_error([&] { slice_update(x, 0, 0, ones({1, 2})); }, kShape, "slice_update: the update is not a slice");
  expect_error([&] { slice_update(v, 0, 0, flags); }, kDType, "slice_update: what is written must have the dtype");
}

TEST_F(OpErrors, AttentionNeedsMatchingHeadsKeysAndMasks) {
  const std::string op = "scaled_dot_product_attention: ";
  const Tensor heads = ones({3, 2, 3});
  const auto fails = [&](const std::vector<Tensor>& in, const AttentionOptions& options, ErrorCode code,
                         const std::string& problem, Location here = Location::current()) {
    expect_error([&] { scaled_dot_product_attention(in[0], in[1], in[2], options, here); }, code, op + problem, here);
  };
  fails({x, x, ones({2})}, {}, kShape, "the query, the key and the value need at least 2 axes");
  fails({x, x, x}, {.enable_gqa = true}, kShape, "the query, the key and the value need at least 3 axes");
  fails({x, empty, x}, {}, kShape, "the query's head size 3 and the key's 0 differ");
  fails({x, x, ones({5, 3})}, {}, kShape, "there are 2 keys and 5 values");
  fails({heads, ones({2, 2, 3}), heads}, {.enable_gqa = true}, kShape, "3 query heads do not form equal groups for 2");
  fails({heads, ones({2, 2, 3}), heads}, {}, kShape, "3 query heads and 2 key or value heads do not broadcast; for");
  fails({x, x, x}, {.attn_mask = flags}, kShape, "the mask does not broadcast to the scores' shape (2, 2)");
  fails({x, x, x}, {.attn_mask = ones({2}, i8)}, kDType, "the mask must be boolean or floating");
  fails({x, x, x}, {.dropout_p = 2}, kArgument, "dropout_p (2) must be from 0 to 1");
  fails({x, x, x}, {.scale = NAN}, kArgument, "the scale (nan) must be finite");
}

TEST_F(OpErrors, SumsAndSortsNeedAnAxisThatIsLongEnough) {
  expect_error([&] { cumsum(x, -3); }, kArgument, "cumsum: axis -3 is out of range");
  expect_error([&] { sort(ones({})); }, kArgument, "sort: axis -1 is out of range");
  expect_error([&] { argsort(Tensor()); }, kArgument, "argsort: an operand is undefined");
  expect_error([&] { top_k(x, 4); }, kArgument, "top_k: k is 4, and must be from 0 to 3, the extent of axis 1");
  expect_error([&] { top_k(x, -1); }, kArgument, "top_k: k is -1");
}

}  // namespace
}  // namespace sinter
