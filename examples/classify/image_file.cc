// Reading JPEG and PNG files. stb_image decodes the pixels; it knows nothing of EXIF.
#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "examples/classify/image.h"
#include "sinter/error.h"
#include "stb_image.h"

namespace classify {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using sinter::ErrorCode;

constexpr std::string_view kJpegSignature = "\xFF\xD8";
constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";
// More than any camera's. A small file can claim to be far larger.
constexpr std::int64_t kMostPixels = std::int64_t{1} << 28;

[[noreturn]] void fail(ErrorCode code, const fs::path& path, const std::string& cause) {
  throw sinter::Error(code, "'" + path.string() + "' " + cause);
}

// It gives up at once on a file of another kind, which may be endless.
std::string read_jpeg_or_png(const fs::path& path) {
  const auto unreadable = [&] {
    fail(ErrorCode::kIo, path, "cannot be read: " + std::generic_category().message(errno));
  };
  const auto close = [](std::FILE* file) { static_cast<void>(std::fclose(file)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  if (file == nullptr) unreadable();
  std::string bytes;
  std::string block(1 << 16, '\0');
  while (std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0) unreadable();
    bytes.append(block, 0, count);
    if (!bytes.starts_with(kJpegSignature) && !bytes.starts_with(kPngSignature)) {
      fail(ErrorCode::kBadFile, path, bytes.empty() ? "is empty" : "is neither a JPEG nor a PNG file");
    }
    if (bytes.size() > INT_MAX) fail(ErrorCode::kBadFile, path, "is larger than 2 GiB");
  }
  return bytes;
}

// As much of the range as there is.
std::string_view part(std::string_view bytes, std::size_t start, std::size_t count) {
  return bytes.substr(std::min(start, bytes.size()), count);
}

// An unsigned number of `count` bytes, or 0 beyond the end.
std::size_t number(std::string_view bytes, std::size_t start, std::size_t count, bool big_endian = true) {
  const std::string_view digits = part(bytes, start, count);
  std::size_t value = 0;
  for (std::size_t i = 0; i < count && digits.size() == count; ++i) {
    value = value << 8U | static_cast<unsigned char>(digits[big_endian ? i : count - 1 - i]);
  }
  return value;
}

// A JPEG's segment is FF, a marker, a length that counts itself, and data.
std::string_view exif_of_jpeg(std::string_view file) {
  constexpr std::size_t kApp1 = 0xFFE1;
  constexpr std::size_t kStartOfScan = 0xFFDA;
  constexpr std::size_t kFill = 0xFFFF;
  constexpr std::string_view kLabel = "Exif\0\0"sv;
  for (std::size_t at = kJpegSignature.size(); at < file.size() && number(file, at, 2) != kStartOfScan;) {
    const std::size_t marker = number(file, at, 2);
    const std::size_t length = number(file, at + 2, 2);
    const std::string_view data = part(part(file, at + 2, length), 2, length);
    if (marker == kApp1 && data.starts_with(kLabel)) return data.substr(kLabel.size());
    at += marker == kFill ? 1 : 2 + length;
  }
  return {};
}

// A PNG's chunk is a length, a type, data and a checksum. All but the data have four bytes.
std::string_view exif_of_png(std::string_view file) {
  for (std::size_t at = kPngSignature.size(); at < file.size(); at += 12 + number(file, at, 4)) {
    if (part(file, at + 4, 4) == "eXIf") return part(file, at + 8, number(file, at, 4));
  }
  return {};
}

// How to find a pixel of the upright picture among the stored ones: swap its coordinates, then mirror them.
struct Orientation {
  bool swaps = false;
  bool mirrors_y = false;
  bool mirrors_x = false;
};

// EXIF data is a TIFF header, and a directory whose entries are a tag, a type, a count and a value.
// Viewers ignore it if it is damaged, and so does this.
Orientation orientation_in(std::string_view exif) {
  constexpr std::size_t kOrientationTag = 0x0112;
  constexpr std::size_t kEntryBytes = 12;
  const auto read = [&](std::size_t at, std::size_t count) { return number(exif, at, count, exif.starts_with("MM")); };
  const std::size_t directory = read(4, 4);
  for (std::size_t i = 0; i < read(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * kEntryBytes;
    const std::size_t value = read(entry + 8, 2);
    if (read(entry, 2) != kOrientationTag || value < 1 || value > 8) continue;
    return {.swaps = value >= 5,
            .mirrors_y = value == 3 || value == 4 || value == 6 || value == 7,
            .mirrors_x = value == 2 || value == 3 || value == 7 || value == 8};
  }
  return {};
}

Image upright_on_white(const stbi_uc* rgba, std::int64_t height, std::int64_t width, Orientation orientation) {
  Image image{orientation.swaps ? width : height, orientation.swaps ? height : width};
  image.pixels.reserve(height * width * kChannels);
  for (std::int64_t row = 0; row < image.height; ++row) {
    for (std::int64_t column = 0; column < image.width; ++column) {
      std::int64_t y = orientation.swaps ? column : row;
      std::int64_t x = orientation.swaps ? row : column;
      if (orientation.mirrors_y) y = height - 1 - y;
      if (orientation.mirrors_x) x = width - 1 - x;
      const stbi_uc* pixel = rgba + (y * width + x) * STBI_rgb_alpha;
      for (int c = 0; c < kChannels; ++c) {
        image.pixels.push_back(static_cast<std::uint8_t>(255 - ((255 - pixel[c]) * pixel[kChannels] + 127) / 255));
      }
    }
  }
  return image;
}

}  // namespace

Image read_image(const fs::path& path) {
  const std::string file = read_jpeg_or_png(path);
  const bool is_png = file.starts_with(kPngSignature);
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const auto size = static_cast<int>(file.size());
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, nullptr) != 0 && std::int64_t{width} * height > kMostPixels) {
    fail(ErrorCode::kBadFile, path,
         "is too large, at " + std::to_string(width) + " by " + std::to_string(height) + " pixels");
  }
  const std::unique_ptr<stbi_uc, void (*)(void*)> rgba(
      stbi_load_from_memory(bytes, size, &width, &height, nullptr, STBI_rgb_alpha), stbi_image_free);
  if (rgba == nullptr) {
    const char* reason = stbi_failure_reason();
    fail(ErrorCode::kBadFile, path,
         std::string("is a ") + (is_png ? "PNG" : "JPEG") + " file that is damaged, cut short or of an unusual kind" +
             (reason != nullptr && *reason != '\0' ? std::string(" (") + reason + ")" : ""));
  }
  return upright_on_white(rgba.get(), height, width, orientation_in(is_png ? exif_of_png(file) : exif_of_jpeg(file)));
}

}  // namespace classify
