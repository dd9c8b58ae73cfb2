// What the node tests leave out: dynamic shapes, functions, external data, fusion, and bad files.
#include <fstream>

#include "gmock/gmock.h"
#include "protozero/pbf_writer.hpp"
#include "sinter/onnx.h"
#include "sinter/sinter.h"

namespace sinter::onnx {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// A message is its fields, one after another. The numbers are those of onnx.proto.
std::string field(std::uint32_t number, const std::string& bytes) {
  std::string out;
  protozero::pbf_writer(out).add_string(number, bytes);
  return out;
}

std::string integer(std::uint32_t number, std::int64_t value) {
  std::string out;
  protozero::pbf_writer(out).add_int64(number, value);
  return out;
}

std::string real(std::uint32_t number, float value) {
  std::string out;
  protozero::pbf_writer(out).add_float(number, value);
  return out;
}

std::string node(const std::string& op, const Names& inputs, const std::string& output, const std::string& rest = "") {
  std::string out = field(4, op) + field(2, output) + rest;
  for (const std::string& input : inputs) out += field(1, input);
  return out;
}

std::string step(const std::string& op, const Names& inputs, const std::string& output, const std::string& rest = "") {
  return field(1, node(op, inputs, output, rest));
}

std::string attribute(const std::string& name, const std::string& value) { return field(5, field(1, name) + value); }
std::string number(const std::string& name, float value) {
  return field(5, field(8, name) + integer(2, 1) + real(4, value));
}

// Of f32. An extent of 0 is the dynamic "n".
std::string input(const std::string& name, const Shape& shape) {
  std::string axes;
  for (const std::int64_t extent : shape) axes += field(1, extent == 0 ? field(2, "n") : integer(1, extent));
  return field(11, field(1, name) + field(2, field(1, integer(1, 1) + field(2, axes))));
}

class Models : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder / "model"); }
  void TearDown() override { fs::remove_all(folder); }

  // Its output is "y".
  static std::string file_of(const std::string& graph, const std::string& rest = "") {
    const std::string output = field(12, field(1, "y") + field(2, field(1, integer(1, 1))));
    return integer(1, 10) + field(7, graph + output) + rest + field(8, integer(2, 17));
  }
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

  fs::path folder = fs::path(testing::TempDir()) / ("sinter onnx " + std::to_string(getpid()));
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
    const std::string entries =
        field(13, field(1, "location") + field(2, location)) + field(13, field(1, "offset") + field(2, offset));
    return file_of(field(5, field(8, "w") + integer(2, 1) + integer(14, 1) + entries) + step("Neg", {"w"}, "y"));
  };
  const float data[] = {1, 2};
  for (const char* name : {"model/data", "other"}) {
    std::ofstream(folder / name, std::ios::binary).write(reinterpret_cast<const char*>(data), sizeof data);
  }
  fs::create_symlink(folder / "other", folder / "model/link");
  EXPECT_EQ(open(file("data"))({})[0].item<float>(), -2);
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
