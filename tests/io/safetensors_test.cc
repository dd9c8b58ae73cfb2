// Safetensors files: those of the reference package, our own, and bad ones.
#include "sinter/safetensors.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <cstring>
#include <limits>
#include <map>
#include <string>
#include <unordered_map>

#include "gmock/gmock.h"
#include "sinter/sinter.h"
#include "tests/io/scratch_folder.h"
#include "tests/support/errors.h"
#include "tests/support/write_faults.h"

namespace sinter {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using test::bytes_of;
using test::fails;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string length_field(std::uint64_t length) {
  std::string bytes(sizeof length, '\0');
  std::memcpy(bytes.data(), &length, sizeof length);
  return bytes;
}

std::string file_of(const std::string& header, const std::string& data = "") {
  return length_field(header.size()) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

// A file of one tensor, "w", and eight bytes of data.
std::string single(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return file_of("{" + entry("w", dtype, shape, offsets) + "}", "12345678");
}

fs::path reference_file() { return test::reference_file("dtypes.safetensors"); }

class Safetensors : public test::ScratchFolder {
 protected:
  Safetensors() : ScratchFolder("poids d'été (1).safetensors") {}
};

TEST_F(Safetensors, ReadsWhatThePythonPackageWrote) {
  const SafetensorsFile file(reference_file());
  EXPECT_EQ(file.metadata(), (SafetensorsMetadata{{"format", "pt"}}));
  for (const DType dtype : kAllDTypes) {
    const Tensor x = file.load(name(dtype));
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_EQ(x.shape(), (Shape{2, 3}));
    const std::vector<int> expected = dtype == boolean ? std::vector{0, 1, 1, 1, 1, 1} : std::vector{0, 1, 2, 3, 4, 5};
    EXPECT_EQ(x.to_vector<int>(), expected) << dtype;
  }
  EXPECT_EQ(file.load("scalar").shape(), Shape{});
  EXPECT_EQ(file.load("scalar").item<float>(), -2.5F);
  EXPECT_EQ(file.load("empty").shape(), (Shape{2, 0}));
}

TEST_F(Safetensors, ListsATypeThatSinterLacksButDoesNotLoadIt) {
  const SafetensorsFile file(reference_file());
  EXPECT_EQ(file.info("u16").type, "U16");
  EXPECT_EQ(file.info("u16").dtype, std::nullopt);
  EXPECT_EQ(file.info("u16").shape, (Shape{2, 3}));
  EXPECT_THAT(
      [&] { return file.load("u16"); },
      fails(ErrorCode::kUnsupported, AllOf(HasSubstr("\"u16\""), HasSubstr("dtypes.safetensors"), HasSubstr("U16"))));
  EXPECT_FALSE(file.contains("u17"));
  EXPECT_THAT([&] { return file.load("u17"); }, fails(ErrorCode::kInvalidArgument, HasSubstr("has no tensor \"u17\"")));
}

TEST_F(Safetensors, KeepsEveryBitOfEveryDTypeAndAnyName) {
  std::vector<std::byte> pattern(3 * sizeof(double), std::byte{0xFF});  // As floats, NaNs with a payload.
  pattern[0] = std::byte{1};
  NamedTensors saved{
      {"", tensor({7.5F}, {})}, {"empty \"\\\n\u00e9", zeros({0, 3}, i64)}, {"lazy", flip(arange(3)) * 2}};
  for (const DType dtype : kAllDTypes) {
    saved.emplace(name(dtype), tensor(std::span<const std::byte>(pattern).first(3 * item_size(dtype)), {3, 1}, dtype));
  }
  const SafetensorsMetadata metadata{{"note", "two\nlines, \u65e5\u672c"}, {"", ""}};
  save_safetensors(path, saved, metadata);

  EXPECT_EQ(SafetensorsFile(path).metadata(), metadata);
  const NamedTensors loaded = load_safetensors(path);
  ASSERT_EQ(loaded.size(), saved.size());
  for (const auto& [name, x] : saved) {
    EXPECT_EQ(loaded.at(name).dtype(), x.dtype()) << name;
    EXPECT_EQ(loaded.at(name).shape(), x.shape()) << name;
    EXPECT_EQ(bytes_of(loaded.at(name)), bytes_of(x)) << name;
  }
  EXPECT_THAT(loaded.at("lazy").to_vector<std::int64_t>(), ElementsAre(4, 2, 0));
}

TEST_F(Safetensors, SavesOtherKindsOfMap) {
  save_safetensors(path, std::map<std::string, Tensor>{{"a", tensor(1.F)}}, {{"note", "braced"}});
  EXPECT_EQ(load_safetensors(path).at("a").item<float>(), 1);
  EXPECT_EQ(SafetensorsFile(path).metadata(), (SafetensorsMetadata{{"note", "braced"}}));
  save_safetensors(path, std::unordered_map<std::string, Tensor>{{"b", tensor(2.F)}},
                   std::map<std::string, std::string>{{"note", "mapped"}});
  EXPECT_EQ(load_safetensors(path).at("b").item<float>(), 2);
  EXPECT_EQ(SafetensorsFile(path).metadata(), (SafetensorsMetadata{{"note", "mapped"}}));
}

TEST_F(Safetensors, WritesTheWidestElementsFirstAfterAPaddedHeader) {
  save_safetensors(path, {{"a", tensor<std::uint8_t>({9})}, {"b", tensor<std::int32_t>({0x44434241})}});
  EXPECT_EQ(contents(), file_of(R"({"a":{"data_offsets":[4,5],"dtype":"U8","shape":[1]},)"
                                R"("b":{"data_offsets":[0,4],"dtype":"I32","shape":[1]}}      )",
                                "ABCD\x09"));
  save_safetensors(path, {});
  EXPECT_EQ(contents(), file_of("{}      "));
  EXPECT_TRUE(load_safetensors(path).empty());
}

TEST_F(Safetensors, ReadsUnalignedDataAndOddBooleans) {
  write(file_of("{" + entry("x", "I32", "2", "3,11") + "," + entry("flags", "BOOL", "3", "0,3") + "}",
                "\0\2\xFF\1\0\0\0\2\1\0\0"s));
  const SafetensorsFile file(path);
  EXPECT_THAT(file.names(), ElementsAre("flags", "x"));
  EXPECT_THAT((file.load("x") + 1).to_vector<int>(), ElementsAre(2, 259));
  EXPECT_EQ(sum(file.load("flags")).item<int>(), 2);
}

TEST_F(Safetensors, DoesNotMistakeAHeaderLengthForAPickle) {
  write(file_of("{}" + std::string(0x0280 - 2, ' ')));
  EXPECT_TRUE(SafetensorsFile(path).names().empty());
}

TEST_F(Safetensors, LoadsOntoTheChosenDeviceAndOutlivesTheFile) {
  save_safetensors(path, {{"x", tensor({1, 2})}});
  EXPECT_EQ(load_safetensors(path, Device::cpu()).at("x").device(), Device::cpu());
  const SafetensorsFile file(path);
  const Tensor x = file.load("x");
  EXPECT_EQ(x.device(), default_device());
  fs::resize_file(path, 0);
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(1, 2));
  EXPECT_THAT([&] { return file.load("x"); }, fails(ErrorCode::kIo, HasSubstr("truncated")));
}

TEST_F(Safetensors, NamesTheFileAndTheCauseWhenItIsBad) {
  const std::string four = entry("a", "U8", "4", "0,4");
  std::string too_many_axes = "1";
  for (int axis = 0; axis < kMaxRank; ++axis) too_many_axes += ",1";
  std::string too_many_values = "0";
  for (int doubling = 0; doubling < 22; ++doubling) too_many_values += "," + too_many_values;
  const std::pair<std::string, std::string> cases[] = {
      {"", "it is empty"},
      {"abc", "truncated"},
      {length_field(64) + "{}", "truncated: the header is 64 bytes long"},
      {length_field(100'000'001) + "{}", "header is too long"},
      {length_field(std::numeric_limits<std::uint64_t>::max()) + "{}", "header is too long"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"},
      {"PK\3\4\0\0\x08\x08"s, "torch.save"},
      {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "pickle"},
      {"<!DOCTYPE html>", "web page"},
      {file_of(""), "not valid JSON"},
      {file_of("{\"a\":"), "not valid JSON"},
      {file_of("{\"\xFF\":1}"), "not valid JSON"},
      {file_of("{}\0junk"s), "NUL"},
      {file_of("[]"), "not an object"},
      {file_of("{\"a\":" + std::string(100'000, '[')), "nested"},
      {file_of("{\"a\":" + std::string(16, '[') + std::string(16, ']') + "}"), "nested more than 16 deep"},
      {file_of("{\"a\":[" + too_many_values + "]}"), "more than 4194304 values"},
      {file_of("{" + four + "," + four + "}", "1234"), "duplicate name, \"a\""},
      {file_of(R"({"w":{"shape":[],"shape":[]}})"), R"(duplicate name, "shape", in "w")"},
      {file_of(R"({"__metadata__":[]})"), "__metadata__ is not an object"},
      {file_of(R"({"__metadata__":{"epoch":3}})"), "\"epoch\" is not a string"},
      {file_of(R"({"w\u001b":3})"), R"("w\u001b" is not described)"},
      {file_of(R"({"w":{}})"), "\"w\" has no dtype"},
      {file_of(R"({"w":{"dtype":"U8"}})"), "\"w\" has no shape"},
      {single("F33", "2", "0,8"), R"("w" has the unknown dtype "F33")"},
      {single("F32", "-2", "0,8"), "\"w\": shape must be"},
      {single("F32", "2.0", "0,8"), "\"w\": shape must be"},
      {single("F64", too_many_axes, "0,8"), "\"w\" has 33 axes"},
      {single("F32", "4611686018427387906", "0,8"), "\"w\" has a shape whose size overflows"},
      {single("U8", "4294967296,4294967296,0", "0,0"), "overflows"},
      {single("U8", "18446744073709551615", "0,8"), "overflows"},
      {single("F4", "3", "0,2"), "whole number of bytes"},
      {single("F32", "2", "0"), "\"w\" has 1 data_offsets"},
      {single("F32", "2", "8,0"), "before it begins"},
      {single("F32", "3", "0,8"), "\"w\" has a size mismatch: F32 of shape (3) needs 12 bytes"},
      {single("F32", "3", "0,12"), "\"w\" is out of range"},
      {single("U8", "1", "18446744073709551614,18446744073709551615"), "\"w\" is out of range"},
      {single("F32", "1", "4,8"), "hole of 4 bytes before tensor \"w\""},
      {single("F32", "1", "0,4"), "4 bytes at the end"},
      {file_of("{" + four + "," + entry("b", "U8", "4", "2,6") + "}", "123456"), R"("b" overlaps tensor "a")"},
  };
  for (const auto& [bytes, cause] : cases) {
    write(bytes);
    EXPECT_THAT([&] { return SafetensorsFile(path); },
                fails(ErrorCode::kBadFile, AllOf(HasSubstr(path.string()), HasSubstr(cause))));
  }
}

TEST_F(Safetensors, RejectsEveryTruncationOfAGoodFile) {
  save_safetensors(path, {{"a", tensor({1, 2})}, {"b", tensor({3.0})}});
  for (std::uintmax_t size = fs::file_size(path) - 1; size > 0; --size) {
    fs::resize_file(path, size);
    EXPECT_THAT([&] { return SafetensorsFile(path); }, fails(ErrorCode::kBadFile, HasSubstr("truncated"))) << size;
  }
}

TEST_F(Safetensors, ReadsAndWritesOnlyRegularFiles) {
  EXPECT_THAT([&] { load_safetensors(path); },
              fails(ErrorCode::kIo, AllOf(HasSubstr(path.string()), HasSubstr("No such file"))));
  EXPECT_THAT([&] { save_safetensors(path / "below", {}); }, fails(ErrorCode::kIo, HasSubstr("No such file")));
  ASSERT_EQ(mkfifo(path.c_str(), S_IRWXU), 0);
  EXPECT_THAT([&] { load_safetensors(path); }, fails(ErrorCode::kIo, HasSubstr("not a regular file")));
  EXPECT_THAT([&] { save_safetensors(path, {}); }, fails(ErrorCode::kIo, HasSubstr("not a regular file")));
  EXPECT_THAT([&] { save_safetensors(folder, {}); }, fails(ErrorCode::kIo, HasSubstr("a folder")));
}

TEST_F(Safetensors, AFailedSaveLeavesTheEarlierFileAndNothingElse) {
  write("earlier");
  const Tensor x = tensor(std::vector<float>(1024));
  EXPECT_THAT([&] { save_safetensors(path, {{"__metadata__", x}}); },
              fails(ErrorCode::kInvalidArgument, HasSubstr("reserves")));
  EXPECT_THAT([&] { save_safetensors(path, {{"\xFF", x}}); }, fails(ErrorCode::kInvalidArgument, HasSubstr("UTF-8")));
  EXPECT_THAT([&] { save_safetensors(path, {}, {{"k", "\xFF"}}); },
              fails(ErrorCode::kInvalidArgument, HasSubstr("UTF-8")));
  EXPECT_THAT([&] { save_safetensors(path, {{"u", Tensor()}}); },
              fails(ErrorCode::kInvalidArgument, HasSubstr("\"u\"")));
  EXPECT_THAT([&] { save_safetensors(path, {{"a", x}, {"b", take(x, tensor({5000}))}}); },
              fails(ErrorCode::kIndexOutOfRange, HasSubstr("take")));

  Shape deepest;
  deepest.resize(kMaxRank, 1);
  NamedTensors too_many{{"", tensor({1.F}, deepest)}};
  while (too_many.size() < 111'000) too_many.emplace(std::to_string(too_many.size()), too_many.at(""));
  EXPECT_THAT([&] { save_safetensors(path, too_many); },
              fails(ErrorCode::kInvalidArgument, HasSubstr("limit is 4194304")));

  test::set_write_fault(test::WriteFault::kNoSpace, folder, 1000);
  EXPECT_THAT([&] { save_safetensors(path, {{"x", x}}); }, fails(ErrorCode::kIo, HasSubstr("No space left")));
  test::set_write_fault(test::WriteFault::kNone);

  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{1000, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THAT([&] { save_safetensors(path, {{"x", x}}); }, fails(ErrorCode::kIo, HasSubstr(path.string())));
  setrlimit(RLIMIT_FSIZE, &before);

  EXPECT_EQ(contents(), "earlier");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Safetensors, ReplacingAFileKeepsItsPermissionsAndLinks) {
  write("earlier");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder / "link");
  save_safetensors(folder / "link", {{"x", tensor({1})}});
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_TRUE(SafetensorsFile(path).contains("x"));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Safetensors, AFirstSaveThroughALinkMakesItsTarget) {
  fs::create_directory(folder / "real");
  fs::create_symlink("real/first", folder / "next");
  fs::create_symlink("next", folder / "latest");
  save_safetensors(folder / "latest", {{"x", tensor({1})}});
  EXPECT_TRUE(fs::is_symlink(folder / "latest"));
  EXPECT_TRUE(SafetensorsFile(folder / "real/first").contains("x"));

  fs::create_symlink("loop", folder / "loop");
  EXPECT_THAT([&] { save_safetensors(folder / "loop", {}); }, fails(ErrorCode::kIo, HasSubstr("symbolic links")));
}

TEST_F(Safetensors, TheOnlyShardOfOneNeedsNoIndex) {
  save_safetensors(folder / "model-00001-of-00001.safetensors", {{"x", tensor({1})}});
  EXPECT_TRUE(SafetensorsFile(folder).contains("x"));
}

class Shards : public test::ScratchFolder {
 protected:
  Shards() : ScratchFolder("model.safetensors.index.json") {
    save_safetensors(folder / kFirst, {{"a", tensor({1})}, {"c", tensor({3})}}, {{"format", "pt"}});
    save_safetensors(folder / kSecond, {{"b", tensor({2})}}, {{"format", "pt"}});
    write(index());
  }

  // As transformers writes it.
  static std::string index(const std::string& shard_of_b = kSecond) {
    return "{\n  \"metadata\": {\n    \"total_size\": 12\n  },\n  \"weight_map\": {\n    \"a\": \"" + kFirst +
           "\",\n    \"b\": \"" + shard_of_b + "\",\n    \"c\": \"" + kFirst + "\"\n  }\n}\n";
  }
  static std::string values_in(const fs::path& checkpoint) {
    std::string values;
    for (const auto& [name, x] : load_safetensors(checkpoint)) values += name + std::to_string(x.item<int>());
    return values;
  }
  void expect_refused(const std::string& text, ErrorCode code, const std::string& cause) const {
    write(text);
    EXPECT_THAT([&] { return SafetensorsFile(path); }, fails(code, AllOf(HasSubstr(path.string()), HasSubstr(cause))));
  }

  static inline const std::string kFirst = "model-00001-of-00002.safetensors";
  static inline const std::string kSecond = "model-00002-of-00002.safetensors";
};

TEST_F(Shards, TheirIndexIsNotSavedOver) {
  EXPECT_THAT([&] { save_safetensors(path, load_safetensors(path)); },
              fails(ErrorCode::kInvalidArgument, HasSubstr("index of shards")));
  EXPECT_EQ(contents(), index());
}

TEST_F(Shards, AreOneFileThroughTheirIndexOrTheirFolder) {
  EXPECT_EQ(values_in(path), "a1b2c3");
  EXPECT_EQ(values_in(folder), "a1b2c3");
  const SafetensorsFile file(folder);
  EXPECT_THAT(file.names(), ElementsAre("a", "b", "c"));
  EXPECT_EQ(file.info("b").type, "I32");
  EXPECT_EQ(file.metadata(), (SafetensorsMetadata{{"format", "pt"}}));
  EXPECT_THAT([&] { return file.load("d"); },
              fails(ErrorCode::kInvalidArgument, HasSubstr("index.json' has no tensor")));
}

TEST_F(Shards, AnIndexMayHaveAByteOrderMarkAndCarriageReturnsAndAccents) {
  fs::rename(folder / kSecond, folder / "deuxième partie");
  std::string text = "\xEF\xBB\xBF";
  for (const char c : index("deuxi\\u00e8me partie")) text += c == '\n' ? "\r\n" : std::string(1, c);
  write(text);
  EXPECT_EQ(values_in(path), "a1b2c3");
}

TEST_F(Shards, TheIndexChoosesBetweenCopiesAndHidesNoTensor) {
  save_safetensors(folder / kSecond, {{"b", tensor({2})}, {"c", tensor({9})}, {"d", tensor({4})}});
  EXPECT_EQ(values_in(path), "a1b2c3d4");
  save_safetensors(folder / kFirst, {{"a", tensor({1})}, {"c", tensor({3})}, {"d", tensor({5})}});
  expect_refused(index(), ErrorCode::kBadFile, "does not list tensor \"d\"");
}

TEST_F(Shards, MayBeLinksIntoADownloadCacheButOtherwiseStayInTheFolder) {
  const fs::path snapshot = folder / "snapshot";
  fs::create_directory(snapshot);
  for (const fs::path& name : {fs::path(kFirst), fs::path(kSecond), path.filename()})
    fs::create_symlink(".." / name, snapshot / name);
  EXPECT_EQ(values_in(snapshot), "a1b2c3");

  path = snapshot / path.filename();
  fs::remove(path);
  for (const std::string& shard : {kSecond, "../" + kSecond, (folder / kSecond).string(), ""s, "a\\u0000b"s}) {
    expect_refused(R"({"weight_map": {"b": ")" + shard + "\"}}", ErrorCode::kBadFile, "not in the index's folder");
  }
}

TEST_F(Shards, ABadIndexIsNamedWithTheCause) {
  expect_refused(index("absent"), ErrorCode::kIo, "\"absent\"");
  expect_refused(index(kFirst), ErrorCode::kBadFile, "puts tensor \"b\" in");
  expect_refused(R"({"hidden_size": 8})", ErrorCode::kBadFile, "no object \"weight_map\"");
  expect_refused(R"({"weight_map": {"a": 1}})", ErrorCode::kBadFile, "not a string");
  expect_refused("\xFF\xFE{\0}\0"s, ErrorCode::kBadFile, "UTF-16");
  expect_refused("{\"a\":" + std::string(100'000, '['), ErrorCode::kBadFile, "nested");
  std::string entries = R"("": ")" + kFirst + '"';
  for (int i = 0; i < 4096; ++i) {
    std::string spelling;  // Of the same file, another way each time.
    for (int bit = 0; bit < 12; ++bit) spelling += (i >> bit & 1) != 0 ? "./" : ".//";
    entries.append(",\"" + std::to_string(i) + "\":\"").append(spelling + kFirst + '"');
  }
  expect_refused("{\"weight_map\": {" + entries + "}}", ErrorCode::kBadFile, "more than 4096 shards");
  fs::resize_file(path, 100'000'001);
  EXPECT_THAT([&] { return SafetensorsFile(path); }, fails(ErrorCode::kBadFile, HasSubstr("too long")));
}

TEST_F(Shards, AFolderStandsForItsOnlyCheckpoint) {
  const auto opening = [&] { return SafetensorsFile(folder); };
  fs::rename(path, folder / "diffusion.safetensors.index.json");
  EXPECT_EQ(values_in(folder), "a1b2c3");
  fs::remove(folder / "diffusion.safetensors.index.json");
  fs::rename(folder / kSecond, folder / ".hidden.safetensors");
  EXPECT_THAT(opening, fails(ErrorCode::kIo, HasSubstr("and no index")));
  fs::remove(folder / kFirst);
  EXPECT_THAT(opening, fails(ErrorCode::kIo, HasSubstr("no safetensors file")));
  save_safetensors(folder / "x.safetensors", {{"x", tensor({7})}});
  EXPECT_EQ(values_in(folder), "x7");
  save_safetensors(folder / "y.safetensors", {});
  EXPECT_THAT(opening, fails(ErrorCode::kIo, HasSubstr("name one")));
  save_safetensors(folder / "model.safetensors", {{"m", tensor({8})}});
  EXPECT_EQ(values_in(folder), "m8");
}

}  // namespace
}  // namespace sinter
