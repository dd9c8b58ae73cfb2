// GGUF files: one that the `gguf` package wrote, with the values that it decodes, and damaged copies of it.
#include "sinter/gguf.h"

#include <string>

#include "gmock/gmock.h"
#include "sinter/sinter.h"
#include "tests/io/gguf_builder.h"
#include "tests/io/scratch_folder.h"
#include "tests/support/errors.h"

namespace sinter {
namespace {

using test::bytes_of;
using test::fails;
using test::gguf::field;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Gguf : public test::ScratchFolder {
 protected:
  Gguf() : ScratchFolder("modèle à l'essai.gguf") {}

  // Where the string `name` ends in the header.
  [[nodiscard]] std::size_t after(const std::string& name) const {
    const std::string stored = test::gguf::text(name);
    return whole.find(stored) + stored.size();
  }
  void write_with(std::size_t offset, const std::string& bytes) const {
    write(std::string(whole).replace(offset, bytes.size(), bytes));
  }
  void expect_refused(ErrorCode code, const std::string& subject, const std::string& cause) const {
    EXPECT_THAT([&] { GgufFile{path}; }, fails(code, AllOf(HasSubstr(path), HasSubstr(subject), HasSubstr(cause))));
  }

  const std::string whole = test::contents_of(test::reference_file("blocks.gguf"));
  const GgufFile file{test::reference_file("blocks.gguf")};
};

TEST_F(Gguf, ReadsMetadataOfEveryType) {
  EXPECT_EQ(file.version(), 3);
  EXPECT_EQ(file.get<int>("u8"), 255);
  EXPECT_EQ(file.get<int>("i8"), -128);
  EXPECT_EQ(file.get<int>("u16"), 65535);
  EXPECT_EQ(file.get<int>("i16"), -32768);
  EXPECT_EQ(file.get<std::int64_t>("u32"), UINT32_MAX);
  EXPECT_EQ(file.get<int>("i32"), INT32_MIN);
  EXPECT_EQ(file.get<std::uint64_t>("u64"), UINT64_MAX);
  EXPECT_EQ(file.get<std::int64_t>("i64"), INT64_MIN);
  EXPECT_EQ(file.get<float>("f32"), 0.25F);
  EXPECT_EQ(file.get<double>("f64"), 0.1);
  EXPECT_TRUE(file.get<bool>("bool"));
  EXPECT_EQ(file.get<std::string>("string"), "café");
  EXPECT_THAT(file.get<std::vector<std::string>>("strings"), ElementsAre("a", "", "bc"));
  EXPECT_THAT(file.get<std::vector<std::vector<int>>>("nested"), ElementsAre(ElementsAre(1, 2), ElementsAre(3)));
  EXPECT_EQ(file.get<int>("absent", 7), 7);
}

TEST_F(Gguf, RefusesAKeyThatIsMissingOrOfAnotherType) {
  EXPECT_THAT([&] { return file.get<int>("absent"); }, fails(ErrorCode::kBadFile, HasSubstr("no key \"absent\"")));
  EXPECT_THAT([&] { return file.get<int>("u32", 0); }, fails(ErrorCode::kBadFile, HasSubstr("key \"u32\"")));
  EXPECT_THAT([&] { return file.get<int>("f32"); }, fails(ErrorCode::kBadFile, HasSubstr("holds a float")));
}

TEST_F(Gguf, ReadsPlainTensors) {
  for (const auto& [name, dtype] : {std::pair("float16", f16),
                                    {"bfloat16", bf16},
                                    {"float32", f32},
                                    {"float64", f64},
                                    {"int8", i8},
                                    {"int16", i16},
                                    {"int32", i32},
                                    {"int64", i64}}) {
    const Tensor x = file.load(name, Device::cpu());
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_EQ(x.shape(), Shape({2, 3}));
    EXPECT_THAT(x.to_vector<int>(), ElementsAre(-2, -1, 0, 1, 2, 3)) << name;
  }
}

TEST_F(Gguf, DequantizesAsThePackageDoesBitForBit) {
  for (const QuantFormat format : kAllQuantFormats) {
    const std::string type(name(format));
    EXPECT_EQ(file.info(type).format, format);
    EXPECT_EQ(file.load(type).shape(), Shape({17, 512}));
    EXPECT_TRUE(bytes_of(file.load(type)) == bytes_of(file.load(type + ".values"))) << type;
  }
}

TEST_F(Gguf, QuantizesAsThePackageDoesBitForBit) {
  for (const QuantFormat format : {QuantFormat::kQ4_0, QuantFormat::kQ8_0}) {
    const QuantizedTensor expected = file.load_quantized("x." + std::string(name(format)));
    EXPECT_EQ(quantize(file.load("x"), format).to_blocks(), expected.to_blocks()) << format;
  }
}

TEST_F(Gguf, ReadsVersionTwoAndNoOtherVersions) {
  write_with(4, field<std::uint32_t>(2));
  EXPECT_EQ(GgufFile(path).version(), 2);
  EXPECT_EQ(bytes_of(GgufFile(path).load("x")), bytes_of(file.load("x")));
  write_with(4, field<std::uint32_t>(1));
  expect_refused(ErrorCode::kUnsupported, "version 1", "2 and 3");
  write_with(4, field<std::uint32_t>(0x03000000));
  expect_refused(ErrorCode::kUnsupported, "", "big-endian");
}

TEST_F(Gguf, NamesATensorThatItCannotLoad) {
  EXPECT_THAT([&] { return file.load("Q3_K"); },
              fails(ErrorCode::kUnsupported, AllOf(HasSubstr("tensor \"Q3_K\""), HasSubstr("unsupported type Q3_K"))));
  EXPECT_THAT([&] { return file.load_quantized("x"); }, fails(ErrorCode::kDTypeMismatch, HasSubstr("is F32")));
  EXPECT_THAT([&] { return file.load("y"); }, fails(ErrorCode::kInvalidArgument, HasSubstr("no tensor \"y\"")));
  write_with(after("x") + 20, field<std::uint32_t>(999));
  EXPECT_THAT([&] { return GgufFile(path).load("x"); }, fails(ErrorCode::kUnsupported, HasSubstr("type 999")));
}

// A record is a name, a rank of 4 bytes, extents of 8, a type of 4 and an offset of 8.
TEST_F(Gguf, NamesTheTensorOrKeyThatDoesNotFitTheFile) {
  const std::string huge = field(std::uint64_t{1} << 62);
  const struct {
    std::size_t offset;
    std::string bytes, subject, cause;
  } damages[] = {
      {0, "GGML", "\"GGML\"", "not with \"GGUF\""},
      {8, huge, "the header", "tensors"},
      {16, huge, "the header", "keys"},
      {after("string") + 4, huge, "key \"string\"", "bytes in a string"},
      {after("strings") + 8, huge, "key \"strings\"", "elements in an array"},
      {after("bool"), field<std::uint32_t>(13), "key \"bool\"", "unknown value type 13"},
      {after("i16") - 3, "u16", "key \"u16\"", "twice"},
      {after("general.alignment") + 4, field<std::uint32_t>(0), "general.alignment", "positive"},
      {after("x"), field<std::uint32_t>(5), "tensor \"x\"", "5 axes"},
      {after("x") + 4, huge, "tensor \"x\"", "larger than any file"},
      {after("x") + 4, field(std::uint64_t{1} << 30), "tensor \"x\"", "the data ends"},
      {after("x") + 24, field(~std::uint64_t{63}), "tensor \"x\"", "the data ends"},
      {after("x") + 24, field<std::uint64_t>(32), "tensor \"x\"", "no multiple of 64"},
      {after("Q4_K") + 4, field<std::uint64_t>(288), "tensor \"Q4_K\"", "multiple of 256"},
      {after("Q5_0") - 4, "Q4_0", "tensor \"Q4_0\"", "twice"},
  };
  for (const auto& [offset, bytes, subject, cause] : damages) {
    write_with(offset, bytes);
    expect_refused(ErrorCode::kBadFile, subject, cause);
  }
}

TEST_F(Gguf, RefusesAHeaderPastALimitEvenIfTheFileHasRoomForIt) {
  using namespace test::gguf;  // NOLINT(google-build-using-namespace)
  std::string nested = start(0, 1) + key("k", kArray);
  for (int depth = 0; depth < 8; ++depth) nested += array(kArray, 1);
  const std::pair<std::string, std::string> cases[] = {
      {start((1 << 20) + 1, 0), "tensors, where the limit is 1048576"},
      {start(0, (1 << 16) + 1), "keys, where the limit is 65536"},
      {start(0, 1) + key("k", kString) + field<std::uint64_t>(256 << 20), "header to more than 268435456 bytes"},
      {start(0, 1) + key("k", kArray) + array(0, (1 << 23) + 1), "more than 8388608 values"},
      {nested, "more than 8 deep"},
      {start(2, 0) + record("a", {9}, 0, 0) + record("b", {1}, 0, 32), "\"b\" overlaps"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
  };
  for (const auto& [bytes, cause] : cases) {
    write(bytes);
    std::filesystem::resize_file(path, 1 << 30);  // The rest is a hole, which takes no room.
    expect_refused(ErrorCode::kBadFile, "", cause);
  }
}

TEST_F(Gguf, RefusesAFileThatIsCutAnywhere) {
  for (std::size_t length = 1; length < whole.size(); length += 1 + (length / 50)) {
    write(whole.substr(0, length));
    expect_refused(ErrorCode::kBadFile, "", "truncated");
  }
  write(whole.substr(0, whole.size() - 1));
  expect_refused(ErrorCode::kBadFile, "tensor \"Q6_K.values\"", "truncated");
  write("");
  expect_refused(ErrorCode::kBadFile, "", "empty");
}

TEST_F(Gguf, LoadedTensorsOutliveTheFileAndItsTruncation) {
  write(whole);
  const GgufFile copy(path);
  const Tensor loaded = copy.load("Q6_K");
  std::filesystem::resize_file(path, 100);
  EXPECT_THAT([&] { return copy.load("Q6_K"); }, fails(ErrorCode::kIo, HasSubstr("truncated after it was opened")));
  EXPECT_TRUE(bytes_of(loaded) == bytes_of(file.load("Q6_K.values")));
}

TEST_F(Gguf, QuantizedWeightsGoIntoASavedProgram) {
  const auto layer = compile([weight = file.load_quantized("Q4_K")](Tensor x) { return linear(std::move(x), weight); });
  const Tensor x = random::normal({1, 512}, random::key(1));
  save_program(path, {layer.trace(x)});
  EXPECT_EQ(bytes_of(Program(path)({x}).at(0)), bytes_of(layer(x)));
}

}  // namespace
}  // namespace sinter
