// What the node tests leave out: dynamic shapes, functions, external data, fusion, and bad files.
#include <fstream>

#include "gmock/gmock.h"
#include "sinter/onnx.h"
#include "sinter/sinter.h"
#include "tests/onnx/builder.h"

namespace sinter::onnx {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Models : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder / "model"); }
  void TearDown() override { fs::remove_all(folder); }

  [[nodiscard]] Model open(const std::string& bytes) const {
    std::ofstream(folder / "model/a.onnx", std::ios::binary) << bytes;
    return Model(folder / "model/a.onnx");
  }
  template <typename Action>
  static std::string error_of(ErrorCode code, Action action) try {
    action();
    return "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  [[nodiscard]] std::string refusal(ErrorCode code, const std::string& bytes) const {
    return error_of(code, [&] { return open(bytes); });
  }

  fs::path folder = fs::path(testing::TempDir()) / ("modèles onnx " + std::to_string(getpid()));
};

TEST_F(Models, ArithmeticOnDynamicShapesLaunchesNothing) {
  const Model model = open(file_of(input("x", {0, 2}) + step("Shape", {"x"}, "s") + step("ReduceProd", {"s"}, "size") +
                                   step("Reshape", {"x", "size"}, "flat") + step("Neg", {"flat"}, "y")));
  for (const std::int64_t rows : {1, 3}) {
    const Tensor x = tensor(std::vector<float>(2 * rows, 4), {rows, 2});
    const std::int64_t before = stats().kernels_launched;
    const Tensor y = model({{"x", x}})[0];
    EXPECT_EQ(y.shape(), Shape{2 * rows});
    EXPECT_EQ(y.to_vector<float>(), std::vector<float>(2 * rows, -4));
    EXPECT_EQ(stats().kernels_launched - before, 1);
  }
}

TEST_F(Models, AnOpMeansWhatItDidInTheFilesOpset) {
  for (const auto& [opset, share] : {std::pair(11, 0.125F), {13, 0.25F}}) {
    const Model model = open(file_of(input("x", {1, 2, 4}) + step("Softmax", {"x"}, "y"), "", opset));
    EXPECT_THAT(model({{"x", zeros({1, 2, 4})}})[0].to_vector<float>(), testing::Each(share)) << opset;
  }
}

TEST_F(Models, WeightsOutliveTheirFiles) {
  const float weight = 3;
  std::ofstream(folder / "model/data", std::ios::binary).write(reinterpret_cast<const char*>(&weight), sizeof weight);
  const Tensor y = open(file_of(external("w", "data", "0") + step("Neg", {"w"}, "y"))).record({})[0];
  fs::resize_file(folder / "model/data", 0);
  fs::remove_all(folder / "model");
  EXPECT_EQ(y.item<float>(), -3);
}

TEST_F(Models, InputsThatDoNotFitAreToldWhatIsExpected) {
  const Model model = open(file_of(input("x", {0, 2}) + step("Neg", {"x"}, "y")));
  const auto error = [&](ErrorCode code, const NamedTensors& inputs) {
    return error_of(code, [&] { return model(inputs); });
  };
  const auto expected = HasSubstr("\"x\": f32(n, 2)");
  EXPECT_THAT(error(ErrorCode::kInvalidArgument, {}), AllOf(HasSubstr("is missing"), expected));
  EXPECT_THAT(error(ErrorCode::kInvalidArgument, {{"z\n", ones({1, 2})}}), AllOf(HasSubstr("\"z\\n\""), expected));
  EXPECT_THAT(error(ErrorCode::kShapeMismatch, {{"x", ones({2, 3})}}), AllOf(HasSubstr("f32(2, 3)"), expected));
  EXPECT_THAT(error(ErrorCode::kDTypeMismatch, {{"x", ones({2, 2}, i32)}}), expected);
}

TEST_F(Models, FunctionsTakeTheirCallersAttributesOrTheirDefaults) {
  const std::string function = field(1, "Leak") + field(10, "own") + field(4, "a") + field(5, "b") +
                               field(11, field(1, "slope") + real(2, 0.5)) +
                               field(7, node("LeakyRelu", {"a"}, "b", attribute("alpha", field(21, "slope"))));
  const std::string graph = input("x", {1}) + step("Leak", {"x"}, "h", field(7, "own")) +
                            step("Leak", {"h"}, "y", field(7, "own") + attribute("slope", real(2, 3)));
  EXPECT_EQ(open(file_of(graph, field(25, function)))({{"x", tensor({-4.F})}})[0].item<float>(), -6);
  const std::string endless = field(1, "Leak") + field(10, "own") + field(7, node("Leak", {}, "b", field(7, "own")));
  EXPECT_THAT(refusal(ErrorCode::kBadFile, file_of(graph, field(25, endless))), HasSubstr("32 deep"));
}

TEST_F(Models, EveryUnsupportedOpIsListed) {
  const std::string graph = input("x", {1}) + step("Det", {"x"}, "a") + step("Mine", {"a"}, "y", field(7, "own"));
  EXPECT_THAT(refusal(ErrorCode::kUnsupported, file_of(graph)), AllOf(HasSubstr("\"Det\""), HasSubstr("\"own.Mine\"")));
}

TEST_F(Models, ExternalDataIsReadOnlyFromTheModelsFolder) {
  const auto file = [](const std::string& location, const std::string& offset = "4") {
    return file_of(external("w", location, offset) + step("Neg", {"w"}, "y"));
  };
  const float data[] = {1, 2};
  for (const char* name : {"model/data", "model/poids d'été.bin", "other"}) {
    std::ofstream(folder / name, std::ios::binary).write(reinterpret_cast<const char*>(data), sizeof data);
  }
  fs::create_symlink(folder / "other", folder / "model/link");
  EXPECT_EQ(open(file("data"))({})[0].item<float>(), -2);
  EXPECT_EQ(open(file("./poids d'été.bin"))({})[0].item<float>(), -2);
  for (const std::string& location : Names{"../other", folder / "other", "link", std::string("data\0x", 6)}) {
    EXPECT_THAT(refusal(ErrorCode::kBadFile, file(location)), HasSubstr("not in the model's folder"));
  }
  EXPECT_THAT(refusal(ErrorCode::kBadFile, file("data", "5")), HasSubstr("past the end"));
  EXPECT_THAT(refusal(ErrorCode::kIo, file("missing")), HasSubstr("\"missing\""));
}

TEST_F(Models, AnyPartOfAFileIsNoModel) {
  const std::string whole = file_of(input("x", {1}) + number("two", 2) + step("Mul", {"x", "two"}, "y"));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(refusal(ErrorCode::kBadFile, whole.substr(0, size)), HasSubstr("is no valid ONNX model"));
  }
  EXPECT_THAT(refusal(ErrorCode::kBadFile, "<html></html>"), HasSubstr("is no valid ONNX model"));
}

std::string repeated(const std::string& text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

// Each function calls the one before it twice, so the first one's body is expanded 2^levels times.
std::string doubling(const std::string& body, int levels) {
  std::string functions = field(25, field(1, "f0") + field(7, body));
  for (int level = 1; level <= levels; ++level) {
    const std::string call = field(7, node("f" + std::to_string(level - 1), {}, ""));
    functions += field(25, field(1, "f" + std::to_string(level)) + repeated(call, 2));
  }
  return file_of(step("f" + std::to_string(levels), {}, "y"), functions);
}

TEST_F(Models, AFilePastALimitIsRefusedAsItIsOpened) {
  std::string nested;
  for (int depth = 0; depth < 33; ++depth) nested = step("If", {"c"}, "y", attribute("then_branch", field(6, nested)));
  std::ofstream(folder / "model/data") << "1234";
  const std::pair<std::string, std::string> cases[] = {
      {file_of(input("x", std::vector<std::int64_t>(33, 1))), "over 32 axes"},
      {file_of(field(5, repeated(integer(1, 1), 33))), "over 32 axes"},
      {file_of(field(5, integer(1, 1 << 24) + integer(1, (1 << 24) + 1))), "over 2^48 elements"},
      {file_of(field(5, integer(1, std::int64_t{1} << 40) + integer(2, 1))), "has 0 bytes"},
      {file_of(nested), "nested more than 32 deep"},
      {file_of(repeated(field(2, ""), 1 << 22)), "over 2^22 fields"},
      {file_of(step("Neg", {}, "y", attribute("list", field(8, std::string(1 << 22, 1))))), "over 2^22 fields"},
      {doubling(node("Neg", {"a"}, "b"), 30), "over 2^20 nodes"},
      {doubling(node("Neg", {std::string(1 << 20, 'a')}, "b"), 10), "over 512 MiB"},
      {doubling(node("Neg", {"a"}, "b", attribute("text", field(4, std::string(1 << 20, 'a')))), 10), "over 512 MiB"},
      {file_of(repeated(external("w", "data", "0"), 17)), "over 16 times the size"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
  };
  for (const auto& [bytes, cause] : cases) EXPECT_THAT(refusal(ErrorCode::kBadFile, bytes), HasSubstr(cause));
  fs::resize_file(folder / "model/a.onnx", std::uintmax_t{1} << 31);
  EXPECT_THAT(error_of(ErrorCode::kBadFile, [&] { return Model(folder / "model/a.onnx"); }), HasSubstr("2 GiB"));
}

TEST_F(Models, NothingVastIsWorkedOutOnTheHost) {
  const auto recorded = [&](const std::string& graph) { return open(file_of(graph)).record({})[0]; };
  const std::string vast = list("shape", {std::int64_t{1} << 40}) + step("ConstantOfShape", {"shape"}, "vast");
  EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { return recorded(vast + step("NonZero", {"vast"}, "y")); }),
              HasSubstr("over 2^26 elements"));
  const std::string as_shape =
      vast + step("Cast", {"vast"}, "s", attribute("to", integer(3, 7))) + step("Reshape", {"shape", "s"}, "y");
  EXPECT_THAT(error_of(ErrorCode::kBadFile, [&] { return recorded(as_shape); }), HasSubstr("at most 65536 elements"));
  const std::string axes =
      list("a", {1}) + step("Unsqueeze", {"a"}, "y", list_attribute("axes", std::vector<std::int64_t>(32)));
  EXPECT_THAT(error_of(ErrorCode::kBadFile, [&] { return recorded(axes); }), HasSubstr("at most 32 axes"));

  // Its operand and its result have one element, and its window 2^40.
  const std::string window =
      list_attribute("kernel_shape", {1 << 20, 1 << 20}) + list_attribute("pads", {(1 << 20) - 1, (1 << 20) - 1, 0, 0});
  EXPECT_EQ(recorded(number("a", 1) + list("s", {1, 1, 1, 1}) + step("Reshape", {"a", "s"}, "x") +
                     step("MaxPool", {"x"}, "y", window))
                .shape(),
            (Shape{1, 1, 1, 1}));
}

TEST_F(Models, RecurrentLayersShareALimitOnTheirSteps) {
  std::string graph = input("x", {0, 1, 1}) + input("w", {1, 1, 1});
  for (const char* name : {"a", "b", "c", "d", "y"}) graph += step("RNN", {"x", "w", "w"}, name);
  const Model model = open(file_of(graph));
  const auto recorded = [&](std::int64_t steps) {
    return model.record({{"x", zeros({steps, 1, 1})}, {"w", ones({1, 1, 1})}})[0];
  };
  EXPECT_EQ(recorded(3).shape(), (Shape{3, 1, 1, 1}));
  EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { return recorded(14'000); }), HasSubstr("65,536 steps in all"));
}

TEST_F(Models, AttentionWithScaledOperandsIsOneKernel) {
  const Model model =
      open(file_of(input("x", {0, 16}) + number("s", 0.5) + step("Transpose", {"x"}, "t") +
                   step("Mul", {"x", "s"}, "q") + step("Mul", {"t", "s"}, "k") + step("MatMul", {"q", "k"}, "scores") +
                   step("Softmax", {"scores"}, "p") + step("MatMul", {"p", "x"}, "y")));
  const Tensor x = random::normal({200, 16});
  eval(x);
  EXPECT_THAT(explain(model.record({{"x", x}})).segments,
              ElementsAre(testing::Field(&ExplainedSegment::provider, "attention")));
  EXPECT_LT(max(abs(model({{"x", x}})[0] - scaled_dot_product_attention(x, x, x))).item<float>(), 1e-5);
}

TEST_F(Models, TheRoundingOfAScaleDoesNotChooseAnElement) {
  const std::string settings = attribute("coordinate_transformation_mode", field(4, "asymmetric")) +
                               attribute("nearest_mode", field(4, "floor"));
  const std::string scales = field(5, field(8, "s") + integer(1, 1) + integer(2, 1) + real(4, 1.2));
  const Model model = open(file_of(input("x", {10}) + scales + step("Resize", {"x", "", "s"}, "y", settings)));
  EXPECT_THAT(model({{"x", arange(10, f32)}})[0].to_vector<float>(), ElementsAre(0, 0, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9));
}

TEST_F(Models, OnlyAGeluIsTakenForOne) {
  const Tensor x = tensor({-1.F, 0.5F, 2.F});
  for (const float divisor : {1.41421356F, 1.42F}) {
    const Model model =
        open(file_of(input("x", {3}) + number("d", divisor) + number("one", 1) + number("half", 0.5) +
                     step("Div", {"x", "d"}, "a") + step("Erf", {"a"}, "b") + step("Add", {"b", "one"}, "c") +
                     step("Mul", {"x", "c"}, "e") + step("Mul", {"e", "half"}, "y")));
    const Tensor y = model.record({{"x", x}})[0];
    EXPECT_EQ(explain(y).text().find("[gelu]") != std::string::npos, divisor < 1.415);
    EXPECT_LT(max(abs(y - (x * (erf(x / divisor) + 1) * 0.5))).item<float>(), 1e-6);
  }
}

}  // namespace
}  // namespace sinter::onnx
