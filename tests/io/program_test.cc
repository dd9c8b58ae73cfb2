// What a saved program does, against the function that it was saved from.
#include <future>

#include "sinter/sinter.h"
#include "tests/io/scratch_folder.h"
#include "tests/runtime/throws.h"

namespace sinter::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Tensors = std::vector<Tensor>;

std::vector<float> floats(const Tensor& x) { return x.to_vector<float>(); }

class ProgramTest : public ScratchFolder {
 protected:
  ProgramTest() : ScratchFolder("mon modèle.sinter") {}

  // The loaded program must do without the planner and the compiler.
  Program reload(const std::vector<Traced>& traces, const NamedTensors& left_out = {}) {
    save_program(path, traces, {left_out});
    const Stats before = stats();
    const Program program = load_program(path, {left_out});
    EXPECT_EQ(program.why_recompiled(), "");
    EXPECT_EQ(stats().plans_built, before.plans_built);
    EXPECT_EQ(stats().kernels_compiled, before.kernels_compiled);
    return program;
  }

  const Tensor x = tensor({1.F, 2.F, 3.F, 4.F}, {2, 2});
  const Tensor w = tensor({0.F, 1.F, 2.F, 0.F}, {2, 2});
};

TEST_F(ProgramTest, StoredWeightsTravelWithIt) {
  const auto f = compile([&](const Tensor& in) { return matmul(in, w) + 0.5; });
  const Program program = reload({f.trace(x)});
  EXPECT_THAT(floats(program({x})[0]), ElementsAre(4.5, 1.5, 8.5, 3.5));
  EXPECT_THAT(floats(program({x * 2})[0]), ElementsAre(8.5, 2.5, 16.5, 6.5));
  ASSERT_EQ(program.info().signatures.size(), 1);
  EXPECT_THAT(program.info().signatures[0].inputs, ElementsAre(TensorType{f32, {2, 2}}));
  EXPECT_THAT(program.info().signatures[0].outputs, ElementsAre(TensorType{f32, {2, 2}}));
  EXPECT_TRUE(program.info().weights.empty());
}

TEST_F(ProgramTest, AWeightIsStoredOnceForAllItsShapesAndSignatures) {
  constexpr std::int64_t kCount = 1 << 18;
  const Tensor large = tensor(std::vector<float>(kCount, 2));
  const auto f = compile([&](const Tensor& in) { return Tensors{in, large, reshape(large, {2, -1})}; });
  const Program program = reload({f.trace(x), f.trace(zeros({3}))});
  EXPECT_LT(std::filesystem::file_size(path), 5 * kCount);
  const Tensors outputs = program({x});
  EXPECT_EQ(outputs[2].shape(), (Shape{2, kCount / 2}));
  EXPECT_EQ(floats(outputs[2]), floats(large));
}

TEST_F(ProgramTest, WeightsThatAreLeftOutAreGivenByName) {
  const auto f = compile([&](const Tensor& in) { return reshape(in, {4}) + reshape(w, {4}); });
  save_program(path, f.trace(x), {{{"w", w}}});
  EXPECT_THAT(inspect_program(path).weights, ElementsAre(testing::Pair("w", TensorType{f32, {2, 2}})));
  EXPECT_THAT(floats(load_program(path, {{{"w", x * 10}, {"unused", w}}})({x})[0]), ElementsAre(11, 22, 33, 44));

  EXPECT_THAT([&] { load_program(path); },
              throws(ErrorCode::kInvalidArgument, "the weight \"w\" is missing, and must be f32(2, 2)"));
  const auto load_with = [&](const Tensor& weight) {
    return [this, weight] { load_program(path, {{{"w", weight}}}); };
  };
  EXPECT_THAT(load_with(zeros({4})), throws(ErrorCode::kShapeMismatch, "\"w\" is f32(4"));
  EXPECT_THAT(load_with(zeros({2, 2}, bf16)), throws(ErrorCode::kDTypeMismatch, "\"w\" is bf16(2, 2)"));
}

TEST_F(ProgramTest, WeightsThatOnlyStartEqualStayApart) {
  const Tensor gain = zeros({2, 2});
  const Tensor shift = zeros({2, 2});
  const Tensor stored = zeros({2, 2});
  eval({gain, shift, stored});
  const auto f = compile([&](const Tensor& in) { return reshape((in * gain) + stored, {4}) + reshape(shift, {4}); });
  save_program(path, f.trace(x), {{{"gain", gain}, {"shift", shift}}});
  EXPECT_THAT(floats(load_program(path, {{{"gain", x}, {"shift", x * 100}}})({x})[0]), ElementsAre(101, 204, 309, 416));
}

TEST_F(ProgramTest, SavingRefusesWhatCouldNotWork) {
  const auto f = compile([&](const Tensor& in, int times) { return in * w * times; });
  EXPECT_THAT([&] { save_program(path, std::vector<Traced>{}); }, throws(ErrorCode::kInvalidArgument, "no trace"));
  EXPECT_THAT([&] { save_program(path, {f.trace(x, 1), f.trace(x, 2)}); },
              throws(ErrorCode::kInvalidArgument, "two traces take (f32(2, 2))"));
  const auto leave_out = [&](const std::string& name, const Tensor& weight) {
    return [=, this] { save_program(path, f.trace(x, 1), {{{name, weight}}}); };
  };
  EXPECT_THAT(leave_out("x", x), throws(ErrorCode::kInvalidArgument, "\"x\" is to be left out, but no trace reads"));
  EXPECT_THAT(leave_out("", w), throws(ErrorCode::kInvalidArgument, "needs a name and a tensor"));
  EXPECT_THAT(leave_out("w", {}), throws(ErrorCode::kInvalidArgument, "needs a name and a tensor"));
  EXPECT_EQ(file_count(), 0);
}

TEST_F(ProgramTest, ACallChoosesItsSignatureOrSaysWhatWasExpected) {
  const auto f = compile([](const Tensor& a, const Tensor& b) { return a + b; });
  const Tensor row = tensor({10.F, 20.F});
  const Program program = reload({f.trace(x, x), f.trace(row, row)});
  EXPECT_THAT(floats(program({x, w})[0]), ElementsAre(1, 3, 5, 4));
  EXPECT_THAT(floats(program({row, row})[0]), ElementsAre(20, 40));

  const auto call = [&](const Tensors& inputs) { return [&program, inputs] { program(inputs); }; };
  EXPECT_THAT(call({x}),
              throws(ErrorCode::kInvalidArgument, "inputs is 1; the program takes (f32(2, 2), f32(2, 2)) or"));
  EXPECT_THAT(call({x, Tensor()}), throws(ErrorCode::kInvalidArgument, "input 1 is missing"));
  EXPECT_THAT(call({x, zeros({2, 2}, i32)}), throws(ErrorCode::kDTypeMismatch, "input 1 is i32(2, 2)"));
  EXPECT_THAT(call({x, row}), throws(ErrorCode::kShapeMismatch, "and must be f32(2, 2) on "));
  EXPECT_THAT([&] { compile([&](const Tensor& in) { return program({in, in}); })(x); },
              throws(ErrorCode::kUnsupported, "while a function is traced"));
  if (default_device() == Device::cpu()) return;
  EXPECT_THAT(call({x, x.to(Device::cpu())}), throws(ErrorCode::kDeviceMismatch, "input 1 is f32(2, 2) on cpu, and"));
}

TEST_F(ProgramTest, AliasedEmptyAndUndefinedTensorsKeepTheirPlaces) {
  const auto f = compile([&](const Tensor& undefined, const Tensor& empty, const Tensor& in) {
    const Tensor negated = -in;
    return Tensors{undefined, negated, in, empty + 1, negated, w, full({2}, 7.F)};
  });
  const Tensor empty = zeros({0, 3}, i32);
  const Tensors outputs = reload({f.trace(Tensor(), empty, x)})({empty, x});
  ASSERT_EQ(outputs.size(), 6);
  EXPECT_EQ(floats(outputs[0]), (std::vector<float>{-1, -2, -3, -4}));
  EXPECT_EQ(floats(outputs[1]), floats(x));
  EXPECT_EQ(outputs[2].shape(), (Shape{0, 3}));
  EXPECT_EQ(outputs[2].dtype(), i32);
  EXPECT_EQ(floats(outputs[3]), floats(outputs[0]));
  EXPECT_EQ(floats(outputs[4]), floats(w));
  EXPECT_THAT(floats(outputs[5]), ElementsAre(7, 7));
}

TEST_F(ProgramTest, DrawsAreThoseOfTheFunction) {
  const auto draw = [] { return Tensors{random::uniform({8}), random::uniform({8})}; };
  const Program program = reload({compile(draw).trace()});
  random::seed(5);
  const Tensors first = program({});
  const Tensors second = program({});
  random::seed(5);
  for (const Tensors& outputs : {first, second}) {
    const Tensors expected = draw();
    EXPECT_EQ(floats(outputs[0]), floats(expected[0]));
    EXPECT_EQ(floats(outputs[1]), floats(expected[1]));
  }
  EXPECT_NE(floats(first[0]), floats(second[0]));
}

TEST_F(ProgramTest, AnIndexOutOfRangeFailsWhatDependsOnIt) {
  const auto f = compile([&](const Tensor& indices) { return Tensors{take(x, indices, 0), -w}; });
  const Program program = reload({f.trace(zeros({1}, i64))});
  EXPECT_THAT(floats(program({tensor(std::vector<std::int64_t>{1})})[0]), ElementsAre(3, 4));
  const Tensors outputs = program({tensor(std::vector<std::int64_t>{2})});
  EXPECT_THAT([&] { floats(outputs[0]); }, throws(ErrorCode::kIndexOutOfRange, "axis 0, whose extent is 2; at "));
  EXPECT_THAT(floats(outputs[1]), ElementsAre(0, -1, -2, 0));
}

TEST_F(ProgramTest, InputsThatAreMovedInAreOverwrittenOnlyIfAllAreFree) {
  const auto f = compile([](const Tensor& a, const Tensor& b) { return Tensors{a + 1, b * 2}; });
  const Shape shape = {1 << 16};
  const Program program = reload({f.trace(zeros(shape), zeros(shape))});
  const auto growth = [&](Tensors& state) {
    synchronize();
    reset_peak_bytes();
    const Stats before = stats();
    state = program(std::move(state));
    EXPECT_EQ(stats().plans_built, before.plans_built);
    return stats().peak_bytes - before.live_bytes;
  };
  Tensors state = {tensor(std::vector<float>(shape[0], 1)), tensor(std::vector<float>(shape[0], 3))};
  EXPECT_EQ(growth(state), 0);
  const Tensor held = state[0];
  EXPECT_GT(growth(state), 0);
  EXPECT_THAT(floats(held), testing::Each(2));
  EXPECT_THAT(floats(state[0]), testing::Each(3));
  EXPECT_THAT(floats(state[1]), testing::Each(12));
}

TEST_F(ProgramTest, StagedKernelsGiveTheBitsOfTheFunction) {
  const auto f = compile([](const Tensor& in, const Tensor& indices) {
    return Tensors{argsort(in), scatter_add(in, 0, indices, slice(in, 0, 0, 2))};
  });
  const Tensor in = tensor({3.F, 1.F, 4.F, 1.5F, 9.F});
  const Tensor indices = tensor(std::vector<std::int64_t>{4, 4});
  const Tensors outputs = reload({f.trace(in, indices)})({in, indices});
  const Tensors expected = f(in, indices);
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(bytes_of(outputs[i]), bytes_of(expected[i])) << i;
}

TEST_F(ProgramTest, TensorsOnSeveralDevicesStayThereUnlessOneIsNamed) {
  const auto f = compile([](const Tensor& a, const Tensor& b) { return Tensors{-a, -b}; });
  const Tensor on_cpu = w.to(Device::cpu());
  const Tensors outputs = reload({f.trace(x, on_cpu)})({x, on_cpu});
  EXPECT_EQ(outputs[0].device(), default_device());
  EXPECT_EQ(outputs[1].device(), Device::cpu());
  EXPECT_THAT(floats(outputs[1]), ElementsAre(0, -1, -2, 0));
  EXPECT_THAT(floats(load_program(path, {.device = Device::cpu()})({on_cpu, on_cpu})[0]), ElementsAre(0, -1, -2, 0));
}

TEST_F(ProgramTest, ItCanBeRecompiledAtWillAndCalledFromManyThreads) {
  save_program(path, compile([&](const Tensor& in) { return in + w; }).trace(x));
  const Program program = load_program(path, {.recompile = true});
  EXPECT_THAT(program.why_recompiled(), HasSubstr("asked for"));
  std::vector<std::future<std::vector<float>>> results(4);
  for (auto& result : results) result = std::async(std::launch::async, [&] { return floats(program({x})[0]); });
  for (auto& result : results) EXPECT_THAT(result.get(), ElementsAre(1, 3, 5, 4));
}

TEST_F(ProgramTest, InputsAndOutputsKeepTheirNamesOrElseAreNumbered) {
  const Traced traced = compile([](const Tensor& a, const Tensor& b) { return Tensors{a + b, a}; }).trace(x, w);
  const std::string odd("a\0/b", 4);
  save_program(path, traced, {.input_names = {odd, ""}});
  EXPECT_THAT(inspect_program(path).signatures[0].input_names, ElementsAre(odd, ""));
  EXPECT_THAT(inspect_program(path).signatures[0].output_names, ElementsAre("output0", "output1"));
  save_program(path, traced, {.output_names = {"sum", "first"}});
  const Program program = load_program(path);
  EXPECT_THAT(program.info().signatures[0].input_names, ElementsAre("input0", "input1"));
  EXPECT_THAT(program.info().signatures[0].output_names, ElementsAre("sum", "first"));
}

TEST_F(ProgramTest, NamesThatDoNotFitAreRefused) {
  const Traced traced = compile([](const Tensor& a, const Tensor& b) { return a + b; }).trace(x, w);
  const auto saving = [&](const SaveProgramOptions& options) {
    return [&, options] { save_program(path, traced, options); };
  };
  EXPECT_THAT(saving({.input_names = {"a", "b", "c"}}), throws(ErrorCode::kInvalidArgument, "3 names for 2 inputs"));
  EXPECT_THAT(saving({.output_names = {"a", "b"}}), throws(ErrorCode::kInvalidArgument, "2 names for 1 outputs"));
  EXPECT_THAT(saving({.input_names = {"a", "a"}}), throws(ErrorCode::kInvalidArgument, "two inputs have one name"));
}

TEST_F(ProgramTest, ItsFileIsKnownByItsStart) {
  EXPECT_THAT([&] { is_program_file(path); }, throws(ErrorCode::kIo));
  write("SINTER");
  EXPECT_FALSE(is_program_file(path));
  write("SINTERED and more");
  EXPECT_FALSE(is_program_file(path));
  save_program(path, compile([](const Tensor& in) { return in + 1; }).trace(x));
  EXPECT_TRUE(is_program_file(path));
}

TEST_F(ProgramTest, ItExplainsTheSignatureThatItsInputsChoose) {
  const auto f = compile([&](const Tensor& in) { return in.ndim() == 1 ? exp(in) : exp(fusion_barrier(in * w)); });
  const Tensor line = tensor({1.F, 2.F});
  const Program program = reload({f.trace(x), f.trace(line)});
  EXPECT_EQ(program.explain(Tensors{line}).segments.size(), 1);
  const Explanation explanation = program.explain(Tensors{x + 1}, {.measure = true, .code = true});
  ASSERT_EQ(explanation.segments.size(), 2);
  EXPECT_GT(explanation.segments[1].measured_seconds, 0);
  ASSERT_EQ(explanation.segments[1].kernels.size(), 1);
  EXPECT_THAT(explanation.segments[1].kernels[0].name, HasSubstr("exp"));
  EXPECT_THAT([&] { (void)program.explain(Tensors{tensor({1.F})}); }, throws(ErrorCode::kShapeMismatch, "f32(2, 2)"));
}

// The file was saved on a CPU, with "bias" left out, and must never be saved again. `twice` is a custom op that had
// a kernel, besides its decomposition v + v.
//
//   rows = take(table, indices, 0) + bias            // table is {{1, 2}, {3, 4}, {5, 6}}
//   return {matmul(rows, matrix_transpose(rows)) * 0.5, sum(concat({rows, twice(rows)}, 0), 0),
//           astype(scatter_add(indices, 0, indices - 1, arange(2)), bf16), indices, random::uniform({2})};
TEST_F(ProgramTest, AFileOfTheFirstFormatStillLoads) {
  const Program program = load_program(reference_file("format_1.sinter"), {{{"bias", tensor({1.F, -1.F})}}});
  EXPECT_THAT(program.why_recompiled(), HasSubstr("it was saved by build "));
  EXPECT_THAT(program.info().signatures[0].input_names, ElementsAre("input0"));
  random::seed(1);
  const Tensors outputs = program({tensor(std::vector<std::int64_t>{2, 1})});
  EXPECT_THAT(floats(outputs[0]), ElementsAre(30.5, 19.5, 19.5, 12.5));
  EXPECT_THAT(floats(outputs[1]), ElementsAre(30, 24));
  EXPECT_THAT(floats(outputs[2]), ElementsAre(3, 1));
  EXPECT_EQ(outputs[2].dtype(), bf16);
  EXPECT_THAT(floats(outputs[3]), ElementsAre(2, 1));
  random::seed(1);
  EXPECT_EQ(floats(outputs[4]), floats(random::uniform({2})));
}

// The file multiplies its argument by each of these weights, dequantized, and so holds their layouts.
TEST_F(ProgramTest, QuantizedWeightsOfTheFirstFormatStillLoad) {
  const Shape shape{17, 256};
  const Tensors outputs = load_program(reference_file("format_1_quantized.sinter"))({tensor(1.F)});
  constexpr QuantFormat kFormats[] = {QuantFormat::kQ4_0, QuantFormat::kQ4_1, QuantFormat::kQ5_0, QuantFormat::kQ5_1,
                                      QuantFormat::kQ8_0, QuantFormat::kQ4_K, QuantFormat::kQ5_K, QuantFormat::kQ6_K};
  ASSERT_EQ(outputs.size(), std::size(kFormats));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::vector<std::byte> blocks(element_count(shape) / block_elements(kFormats[i]) * block_bytes(kFormats[i]));
    // Without that bit in its upper byte, every scale is finite.
    for (std::size_t k = 0; k < blocks.size(); ++k) blocks[k] = std::byte(k * k % 251 & (k % 2 == 1 ? 0xbf : 0xff));
    EXPECT_EQ(floats(outputs[i]), floats(dequantize(from_blocks(blocks, shape, kFormats[i])))) << kFormats[i];
  }
}

}  // namespace
}  // namespace sinter::test
