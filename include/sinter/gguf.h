// Reading GGUF files, of versions 2 and 3.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "sinter/export.h"
#include "sinter/quantized.h"
#include "sinter/settings.h"
#include "sinter/tensor.h"

namespace sinter {

/// One value of a file's metadata. Numbers are widened to 64 bits.
struct GgufValue {  // NOLINT(misc-no-recursion): arrays nest, to a depth that the reader limits.
  using Array = std::vector<GgufValue>;

  /// The value, if it is a `T`: `bool`, `std::string`, an integer type that holds it, a floating type (for any number),
  /// or a `std::vector` of one of these.
  template <typename T>
  [[nodiscard]] std::optional<T> as() const {
    return std::visit([](const auto& held) { return convert<T>(held); }, value);
  }

  std::variant<bool, std::int64_t, std::uint64_t, double, std::string, Array> value;

 private:
  template <typename T, typename Held>
  static std::optional<T> convert(const Held& held) {
    constexpr bool kAreNumbers =
        std::is_arithmetic_v<T> && std::is_arithmetic_v<Held> && !std::same_as<T, bool> && !std::same_as<Held, bool>;
    if constexpr (std::same_as<T, Held>) {
      return held;
    } else if constexpr (kAreNumbers && std::floating_point<T>) {
      return static_cast<T>(held);
    } else if constexpr (kAreNumbers && std::integral<Held>) {
      return std::in_range<T>(held) ? std::optional(static_cast<T>(held)) : std::nullopt;
    } else if constexpr (std::same_as<Held, Array> &&
                         requires { requires std::same_as<T, std::vector<typename T::value_type>>; }) {
      T all;
      all.reserve(held.size());
      for (const GgufValue& each : held) {
        auto element = each.as<typename T::value_type>();
        if (!element) return std::nullopt;
        all.push_back(std::move(*element));
      }
      return all;
    } else {
      return std::nullopt;
    }
  }
};

/// Metadata by key.
using GgufMetadata = std::map<std::string, GgufValue, std::less<>>;

/// What a file's header says of one tensor. If it has neither a dtype nor a format, Sinter cannot load it.
struct GgufTensor {
  /// As GGML spells it: "BF16", "Q4_K". A type that Sinter has not heard of is given by its number.
  std::string type;
  std::optional<DType> dtype;
  std::optional<QuantFormat> format;
  /// With the contiguous axis last, which is the reverse of the file's order.
  Shape shape;
};

/// A memory-mapped GGUF file, whose tensors are read only when asked for. Copies share it, and may be used from any
/// thread. Loaded tensors do not depend on it. No other process may shorten the file while a call is reading it.
class SINTER_API GgufFile {
 public:
  /// Reads and checks the header. Throws `kIo` if the file cannot be read, `kBadFile` if it is not valid, and
  /// `kUnsupported` if it is big-endian or of another version.
  explicit GgufFile(const std::filesystem::path& path);

  [[nodiscard]] int version() const;
  [[nodiscard]] const GgufMetadata& metadata() const;
  /// The value of a key, as by `GgufValue::as`, or `fallback` if there is no such key. Throws `kBadFile` if it has
  /// another type, or is missing and has no fallback.
  template <typename T>
  [[nodiscard]] T get(std::string_view key, std::optional<T> fallback = {}) const {
    const auto found = metadata().find(key);
    std::optional<T> value = found == metadata().end() ? std::move(fallback) : found->second.as<T>();
    if (!value) refuse(key);
    return std::move(*value);
  }

  /// The tensors' names, sorted.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool contains(std::string_view name) const;
  /// Throws `kInvalidArgument` if there is no such tensor.
  [[nodiscard]] const GgufTensor& info(std::string_view name) const;

  /// Copies one tensor to `device`. A quantized one comes as its `dequantize` to f32. Throws as `info` does, and
  /// `kUnsupported` if Sinter lacks its type.
  [[nodiscard]] Tensor load(std::string_view name, std::optional<Device> device = {}) const;
  /// The same for a quantized tensor, as it is. Throws `kDTypeMismatch` for a plain one.
  [[nodiscard]] QuantizedTensor load_quantized(std::string_view name, std::optional<Device> device = {}) const;

 private:
  struct Contents;

  [[noreturn]] void refuse(std::string_view key) const;

  std::shared_ptr<const Contents> contents_;
};

}  // namespace sinter
