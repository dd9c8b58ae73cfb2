// What examples/classify makes of picture files and of a model's folder. None of this needs the model.
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "examples/classify/classifier.h"
#include "gmock/gmock.h"
#include "sinter/creation.h"
#include "sinter/safetensors.h"
#include "stb_image_write.h"
#include "tests/examples/fixtures.h"
#include "tests/runtime/throws.h"

namespace classify {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using common::data_file;
using sinter::ErrorCode;
using sinter::test::throws;
using testing::ElementsAre;
using Pixels = std::vector<std::uint8_t>;

std::string photo_bytes() {
  std::ostringstream bytes;
  bytes << std::ifstream(data_file("cat.jpg")).rdbuf();
  return bytes.str();
}

std::string png(int height, int width, int channels, const Pixels& pixels) {
  std::string file;
  const auto append = [](void* to, void* data, int size) {
    static_cast<std::string*>(to)->append(static_cast<char*>(data), size);
  };
  stbi_write_png_to_func(append, &file, width, height, channels, pixels.data(), 0);
  return file;
}

// 26 bytes of EXIF data that hold nothing but an orientation.
std::string exif(char orientation, bool big_endian) {
  return big_endian ? "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + orientation + "\0\0\0\0\0\0"s
                    : "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + orientation + "\0\0\0\0\0\0\0"s;
}

Pixels reds(const Image& image) {
  Pixels values;
  for (std::size_t i = 0; i < image.pixels.size(); i += kChannels) values.push_back(image.pixels[i]);
  return values;
}

class Files : public testing::Test {
 protected:
  Files() { fs::create_directories(folder); }
  ~Files() override { fs::remove_all(folder); }

  void write(const char* name, const std::string& bytes) const { std::ofstream(folder / name) << bytes; }

  [[nodiscard]] Image decode(const std::string& bytes) const {
    write("picture", bytes);
    return read_image(folder / "picture");
  }

  // The settings of a good folder, with `from` replaced by `to` in its config.json.
  [[nodiscard]] ModelSettings settings_with(const std::string& from = "", const std::string& to = "") const {
    std::string config = R"({"architecture": "resnet18", "num_classes": 2, "pretrained_cfg": {"crop_pct": 0.875,
        "input_size": [3, 224, 224], "interpolation": "bilinear", "mean": [0, 0.5, 1], "std": [1, 2, 3]}})";
    write("config.json", config.replace(config.find(from), from.size(), to));
    sinter::save_safetensors(folder / "model.safetensors", {{"conv1.weight", sinter::tensor({1.F}, {1})}});
    return read_settings(folder);
  }

  fs::path folder = fs::path(testing::TempDir()) / ("cl\u00e2ssify " + std::to_string(getpid()));
};

// The photo is a progressive JPEG. Decoders may round in their own ways.
TEST(Photo, IsFramedAsByTimm) {
  const Image image = resize_and_crop(read_image(data_file("cat.jpg")), {235, 224, Interpolation::kBicubic});
  const Pixels expected =
      sinter::SafetensorsFile(data_file("resnet50.safetensors")).load("pixels").to_vector<std::uint8_t>();
  ASSERT_EQ(image.pixels.size(), expected.size());
  std::size_t unequal = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    ASSERT_NEAR(image.pixels[i], expected[i], 3) << i;
    unequal += image.pixels[i] != expected[i] ? 1 : 0;
  }
  EXPECT_LT(unequal, expected.size() / 10);
}

TEST(Photo, MayBeTinyOrNarrow) {
  const Framing framing{4, 4, Interpolation::kBilinear};
  EXPECT_THAT(reds(resize_and_crop({1, 2, {0, 0, 0, 80, 0, 0}}, framing)),
              ElementsAre(10, 30, 50, 70, 10, 30, 50, 70, 10, 30, 50, 70, 10, 30, 50, 70));
  EXPECT_EQ(resize_and_crop({100000, 1, Pixels(300000, 7)}, framing).pixels, Pixels(48, 7));
}

TEST_F(Files, GreyAlphaAndDeepPixelsBecomeColourOnWhite) {
  EXPECT_THAT(decode(png(1, 1, 1, {9})).pixels, ElementsAre(9, 9, 9));
  EXPECT_THAT(decode(png(1, 1, 2, {0, 51})).pixels, ElementsAre(204, 204, 204));
  EXPECT_THAT(decode(png(1, 2, 4, {1, 2, 3, 255, 1, 2, 3, 0})).pixels, ElementsAre(1, 2, 3, 255, 255, 255));
  // Grey and alpha of 8 bits, declared to be grey of 16. stb_image does not look at checksums.
  EXPECT_THAT(decode(png(1, 1, 2, {18, 52}).replace(24, 2, "\x10\0"s)).pixels, ElementsAre(18, 18, 18));
}

TEST_F(Files, PicturesAreTurnedUpright) {
  const std::vector<Pixels> upright = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
                                       {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const std::string chunk = "\0\0\0\x1A"s + "eXIf" + exif(orientation, orientation % 2 == 0) + "csum";
    const Image image = decode(png(2, 3, 1, upright[0]).insert(33, chunk));
    EXPECT_EQ(reds(image), upright[orientation - 1]) << int{orientation};
    EXPECT_EQ(image.width, orientation < 5 ? 3 : 2);
  }
  const auto jpeg_with = [](const std::string& data) {
    return photo_bytes().insert(20, "\xFF\xE1\0\x22"s + "Exif\0\0"s + data);
  };
  EXPECT_EQ(decode(jpeg_with(exif(6, true))).width, 300);
  EXPECT_EQ(decode(jpeg_with(std::string(26, '\x7F'))).width, 451);
}

TEST_F(Files, BadPicturesAreRefusedWithTheCause) {
  const std::string small = png(2, 3, 1, Pixels(6));
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "picture' is empty"},
           {"GIF89a", "picture' is neither a JPEG nor a PNG file"},
           {photo_bytes().substr(0, 5), "is a JPEG file that is damaged"},
           {photo_bytes().substr(0, 9000), "is a JPEG file that is damaged"},
           {small.substr(0, 45), "is a PNG file that is damaged"},
           {std::string(small).replace(16, 8, "\0\0\x50\0\0\0\x50\0"s), "is too large, at 20480 by 20480 pixels"},
       }) {
    write("picture", bytes);
    EXPECT_THAT([&] { read_image(folder / "picture"); }, throws(ErrorCode::kBadFile, cause));
  }
  EXPECT_THAT([&] { read_image(folder / "absent"); }, throws(ErrorCode::kIo, "absent' cannot be read: No such file"));
  EXPECT_THAT([&] { read_image(folder); }, throws(ErrorCode::kIo, "cannot be read: Is a directory"));
}

TEST_F(Files, TheFolderGivesTheFramingAndTheLabels) {
  EXPECT_EQ(settings_with().framing.shorter_side, 256);
  EXPECT_EQ(settings_with().framing.interpolation, Interpolation::kBilinear);
  EXPECT_THAT(settings_with().labels, ElementsAre());
  write("labels.json", R"({"id2label": {"1": "bee", "0": "ant"}})");
  EXPECT_THAT(settings_with().labels, ElementsAre("ant", "bee"));
  EXPECT_THAT(settings_with("{", R"({"label_names": ["no", "yes"],)").labels, ElementsAre("no", "yes"));
}

TEST_F(Files, JsonMayHaveAByteOrderMarkAndCrlf) {
  write("labels.json", "\uFEFF{\"id2label\": {\r\n\"0\": \"gu\u00eape\",\r\n\"1\": \"bee\"}}\r\n");
  EXPECT_THAT(settings_with("{", "\uFEFF{\r\n").labels, ElementsAre("gu\u00eape", "bee"));
}

TEST_F(Files, ABadFolderIsRefusedWithTheSetting) {
  EXPECT_THAT([&] { read_settings(folder); }, throws(ErrorCode::kIo, "Run scripts/fetch-model resnet50"));
  const auto expect_refusal = [&](const char* from, const char* to, const char* cause) {
    EXPECT_THAT([&] { return settings_with(from, to); }, throws(ErrorCode::kBadFile, cause));
  };
  expect_refusal("{", "[", "config.json': it is not a valid JSON object");
  expect_refusal("resnet18", "vit", R"(architecture must be one of ["resnet18","resnet50"])");
  expect_refusal("crop_pct", "other", "crop_pct is missing");
  expect_refusal("0.875", "0", "crop_pct must be from 0.1 to 1");
  expect_refusal("224, 224", "224", "input_size must be [3, N, N]");
  expect_refusal("[1, 2, 3]", "[1, 0, 3]", "std must be three positive numbers");
  EXPECT_EQ(settings_with().network.classes, 2);
  EXPECT_THAT([&] { return Classifier(folder); }, throws(ErrorCode::kBadFile, "floats of shape (64, 3, 7, 7)"));
  write("labels.json", R"({"id2label": {"0": "ant"}})");
  expect_refusal("", "", "labels.json': id2label must be a name for each of the model's 2 classes");
}

}  // namespace
}  // namespace classify
