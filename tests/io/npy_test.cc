// .npy files: NumPy's own, those of other writers, ours, and bad ones.
#include "sinter/npy.h"

#include <numeric>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "sinter/sinter.h"
#include "tests/io/scratch_folder.h"
#include "tests/runtime/throws.h"

namespace sinter {
namespace {

using namespace std::string_literals;
using test::contents_of;
using test::throws;
using testing::ElementsAre;

class Npy : public test::ScratchFolder {
 protected:
  Npy() : ScratchFolder("données d'été 温度 (1).npy") {}

  void expect_refused(const std::string& contents, ErrorCode code, const std::string& cause) const {
    write(contents);
    EXPECT_THAT([&] { load_npy(path); }, testing::AllOf(throws(code, cause), throws(code, path.string())));
  }
};

std::filesystem::path from_numpy(const std::string& name) { return test::reference_file("npy/" + name + ".npy"); }

std::string file_of(const std::string& header, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size() % 256) + static_cast<char>(header.size() / 256) + header +
         data;
}

std::string array_of(const std::string& type, const std::string& shape, const std::string& data = "") {
  return file_of("{'descr': '" + type + "', 'fortran_order': False, 'shape': (" + shape + "), }\n", data);
}

// A file in which NumPy stored the numbers 0 to 23 with shape (2, 3, 4).
struct Counting {
  std::string name;
  DType dtype;
  SaveNpyOptions layout = {};
};

std::vector<Counting> counting_files() {
  std::vector<Counting> files{{"big_endian_f16", f16, {.byte_order = std::endian::big}},
                              {"big_endian_i32", i32, {.byte_order = std::endian::big}},
                              {"fortran_f32", f32, {.fortran_order = true}},
                              {"fortran_big_endian_f64", f64, {true, std::endian::big}}};
  for (const DType dtype : kAllDTypes) {
    if (dtype != bf16) files.push_back({std::string(name(dtype)), dtype});
  }
  return files;
}

std::vector<int> counting(DType dtype) {
  std::vector<int> values(24, 1);
  values[0] = 0;
  if (dtype != boolean) std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST_F(Npy, ReadsEveryDTypeLayoutAndVersionThatNumPyWrote) {
  std::vector<Counting> files = counting_files();
  files.insert(files.end(), {{"version_2", f32}, {"version_3", f32}});
  for (const Counting& file : files) {
    SCOPED_TRACE(file.name);
    const Tensor x = load_npy(from_numpy(file.name));
    EXPECT_EQ(x.dtype(), file.dtype);
    EXPECT_EQ(x.shape(), (Shape{2, 3, 4}));
    EXPECT_EQ(x.device(), default_device());
    EXPECT_EQ(x.to_vector<int>(), counting(file.dtype));
  }
  EXPECT_EQ(load_npy(from_numpy("scalar")).shape(), Shape{});
  EXPECT_EQ(load_npy(from_numpy("scalar")).item<float>(), -2.5F);
  EXPECT_EQ(load_npy(from_numpy("empty")).shape(), (Shape{2, 0}));
  EXPECT_THAT(load_npy(from_numpy("vector")).to_vector<std::int64_t>(), ElementsAre(7, -8, 9));
  EXPECT_EQ(load_npy(from_numpy("vector"), Device::cpu()).device(), Device::cpu());
}

TEST_F(Npy, WritesTheBytesThatNumPyDoes) {
  for (const Counting& file : counting_files()) {
    save_npy(path, astype(tensor(counting(file.dtype), {2, 3, 4}), file.dtype), file.layout);
    EXPECT_EQ(contents(), contents_of(from_numpy(file.name))) << file.name;
  }
  for (const auto& [name, x] : {std::pair("scalar", full({}, -2.5)), std::pair("empty", zeros({2, 0})),
                                std::pair("vector", tensor(std::vector<std::int64_t>{7, -8, 9}))}) {
    save_npy(path, x);
    EXPECT_EQ(contents(), contents_of(from_numpy(name))) << name;
  }
}

TEST_F(Npy, KeepsEveryBitAndEveryShapeInEveryLayout) {
  // A signalling NaN with a payload, -0, a subnormal and an infinity.
  const std::vector<std::uint32_t> bits{0x7FA1'2345, 0x8000'0000, 0x0000'0001, 0xFF80'0000};
  Shape deepest{2, 2};
  deepest.resize(kMaxRank, 1);
  for (const bool fortran_order : {false, true}) {
    for (const std::endian byte_order : {std::endian::little, std::endian::big}) {
      for (const Shape& shape : {Shape{2, 2}, deepest, Shape{}, Shape{3, 0, 2}}) {
        const Tensor x = tensor(std::as_bytes(std::span(bits).first(element_count(shape))), shape, f32);
        save_npy(path, x, {fortran_order, byte_order});
        const Tensor loaded = load_npy(path);
        EXPECT_EQ(loaded.shape(), shape);
        EXPECT_EQ(test::bytes_of(loaded), test::bytes_of(x)) << shape;
      }
    }
  }
}

TEST_F(Npy, FortranOrderTakesNoKernel) {
  const std::vector values{1.F, 2.F, 3.F, 4.F, 5.F, 6.F};
  const std::int64_t before = stats().kernels_launched;
  save_npy(path, tensor(values, {2, 3}), {.fortran_order = true});
  EXPECT_EQ(load_npy(path).to_vector<float>(), values);
  EXPECT_EQ(stats().kernels_launched, before);
}

TEST_F(Npy, ReadsTheHeadersOfOtherWriters) {
  for (const char* header : {
           R"({"shape":(1,2),"fortran_order":False,"descr":"<i2"})",
           "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }    \n",  // Python 2.
           " { 'descr' : '=i2' ,\r\n\t'fortran_order' : True , 'shape' : ( 1 , 2 , ) }\r\n",
       }) {
    write(file_of(header, "\1\0\0\1"s));
    const Tensor x = load_npy(path);
    EXPECT_EQ(x.shape(), (Shape{1, 2})) << header;
    EXPECT_THAT(x.to_vector<int>(), ElementsAre(1, 256)) << header;
  }
  write(array_of("<b1", "3,", "\0\2\xFF"s));
  EXPECT_THAT(load_npy(path).to_vector<int>(), ElementsAre(0, 1, 1));
}

TEST_F(Npy, NamesWhatSinterLacks) {
  const ErrorCode code = ErrorCode::kUnsupported;
  expect_refused(contents_of(from_numpy("complex")), code, R"(dtype "<c8")");
  expect_refused(contents_of(from_numpy("records")), code, "records");
  expect_refused(array_of("<u2", "1,", "12"), code, R"(dtype "<u2")");
  expect_refused(array_of("<V2", "1,", "12"), code, "bfloat16");
  expect_refused(array_of("|O", "1,", "pickle"), code, "pickled");
  expect_refused("\x93NUMPY\4\0"s, code, "version 4.0");
  std::string ones;
  for (int axis = 0; axis <= kMaxRank; ++axis) ones += "1,";
  expect_refused(array_of("|u1", ones, "1"), code, "more than 32 axes");
}

TEST_F(Npy, NamesWhatIsWrongWithABadFile) {
  const ErrorCode code = ErrorCode::kBadFile;
  const std::string good = contents_of(from_numpy("vector"));
  expect_refused("", code, "empty");
  for (std::size_t size = 1; size < good.size(); ++size) expect_refused(good.substr(0, size), code, "truncated");
  expect_refused(good + good, code, "several arrays");
  expect_refused("PK\3\4", code, "numpy.savez");
  expect_refused("\x1F\x8B\x08", code, "gzip");
  expect_refused("version https://git-lfs.github.com/spec/v1\n", code, "Git LFS");
  expect_refused("1,2,3\n4,5,6\n", code, R"(begins with "1,2,3)");
  expect_refused("\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, code, "too long: 4294967295 bytes");
  expect_refused("\x93NUMPY\3\0\0\0\1\0"s + std::string(65'536, ' '), code, "too long: 65536 bytes");

  expect_refused(array_of("<f4", "1000000, 1000000", "1234"), code, "needs 4000000000000 bytes, and 4 follow");
  expect_refused(array_of("<f4", "4294967296, 4294967296"), code, "too many elements");
  expect_refused(array_of("<f4", "0, 4611686018427387904"), code, "too many elements");
  for (const char* shape : {"-1,", "9223372036854775808,", "None,"})
    expect_refused(array_of("<f4", shape), code, "an extent");
  expect_refused(array_of("<f4", "1.0,"), code, "should have \")\" at \".0,");
  expect_refused(file_of("{'descr': '<f4', 'shape': ()}"), code, R"(lacks the key "fortran_order")");
  expect_refused(file_of("{'shape': (), 'shape': ()}"), code, R"(repeats the key "shape")");
  expect_refused(file_of("{'order': 'C'}"), code, R"(unknown key "order")");
  expect_refused(file_of("{'fortran_order': 0}"), code, "True or False");
  expect_refused(file_of("{'descr': '<f4"), code, "a string");
  expect_refused(file_of("{} x"), code, "its end");
}

TEST_F(Npy, AFailedSaveLeavesTheEarlierFileAndNothingElse) {
  EXPECT_THAT([&] { load_npy(path); }, throws(ErrorCode::kIo, "No such file"));
  EXPECT_THAT([&] { load_npy(folder); }, throws(ErrorCode::kIo, "a folder"));
  write("earlier");
  EXPECT_THAT([&] { save_npy(path, ones({2}, bf16)); }, throws(ErrorCode::kUnsupported, "astype(x, f32)"));
  EXPECT_THAT([&] { save_npy(path, Tensor()); }, throws(ErrorCode::kInvalidArgument, "undefined"));
  EXPECT_THAT([&] { save_npy(path, take(tensor({1, 2}), tensor({2}))); }, throws(ErrorCode::kIndexOutOfRange));
  EXPECT_EQ(contents(), "earlier");
  EXPECT_EQ(file_count(), 1);
}

}  // namespace
}  // namespace sinter
