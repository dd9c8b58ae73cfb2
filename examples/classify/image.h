// Pictures on the host: reading them from files, and fitting them to a network's input.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace classify {

/// Red, green and blue.
inline constexpr std::int64_t kChannels = 3;

/// A picture as (height, width, kChannels) bytes.
struct Image {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::vector<std::uint8_t> pixels;
};

/// A JPEG or PNG file as a viewer shows it: turned as its EXIF data says, and with white behind what is transparent.
/// Throws `kIo` or `kBadFile`, naming the file and the cause.
Image read_image(const std::filesystem::path& path);

enum class Interpolation : std::uint8_t { kBilinear, kBicubic };

/// How a picture is fitted to a square.
struct Framing {
  /// The picture is scaled until its shorter side has this length,
  std::int64_t shorter_side = 0;
  /// and a square of this side, which is no greater, is cut from its centre.
  std::int64_t side = 0;
  Interpolation interpolation = Interpolation::kBicubic;
};

/// What torchvision's `Resize` and `CenterCrop` make of a Pillow image, antialiasing included.
Image resize_and_crop(const Image& image, const Framing& framing);

}  // namespace classify
