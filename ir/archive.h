// A canonical byte encoding: equal values give equal bytes, so the bytes can serve as a cache key.
//
// A struct takes part through a function `fields(value)`, found by argument-dependent lookup, that ties its members.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "sinter/error.h"
#include "sinter/operation.h"

namespace sinter {

template <typename T>
concept ArchivedInteger = std::is_integral_v<T> || std::is_enum_v<T>;

template <typename T>
concept ArchivedSequence = requires(const T& sequence) {
  sequence.data();
  sequence.size();
};

/// Matches `T` and `const T`, so that one `fields` serves both reading and writing.
template <typename Self, typename T>
concept Record = std::is_same_v<std::remove_const_t<Self>, T>;

/// Appends values to a byte string. Integers are LEB128, and sequences begin with their length.
class ArchiveWriter {
 public:
  template <typename... Values>
  void operator()(const Values&... values) {
    (write(values), ...);
  }

  [[nodiscard]] Bytes take() {
    bytes_.resize(std::exchange(size_, 0));
    return std::move(bytes_);
  }

 private:
  static constexpr std::size_t kMostIntegerBytes = 10;
  /// Enough for the key of a small graph, or a short kernel's description.
  static constexpr std::size_t kFirstBytes = 256;

  /// Where the next `count` bytes can be written.
  std::byte* room_for(std::size_t count) {
    if (size_ + count > bytes_.size()) grow(count);
    return bytes_.data() + size_;
  }

  [[gnu::noinline]] void grow(std::size_t count) { bytes_.resize(std::max({kFirstBytes, 2 * size_, size_ + count})); }

  void write_integer(std::uint64_t rest) {
    std::byte* const first = room_for(kMostIntegerBytes);
    std::size_t count = 0;
    for (; rest >= 0x80; rest >>= 7) first[count++] = static_cast<std::byte>(rest | 0x80);
    size_ += count + 1;
    first[count] = static_cast<std::byte>(rest);
  }

  template <typename T>
  void write(const T& value) {
    if constexpr (ArchivedInteger<T>) {
      write_integer(static_cast<std::uint64_t>(value));
    } else if constexpr (std::is_same_v<T, double>) {
      write(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (ArchivedSequence<T>) {
      write(value.size());
      if constexpr (sizeof(*value.data()) == 1) {
        std::copy_n(reinterpret_cast<const std::byte*>(value.data()), value.size(), room_for(value.size()));
        size_ += value.size();
      } else {
        for (const auto& element : value) write(element);
      }
    } else {
      std::apply([this](auto&... members) { (*this)(members...); }, fields(value));
    }
  }

  /// The first `size_` are written, and the rest is room for more.
  Bytes bytes_;
  std::size_t size_ = 0;
};

/// Reads what an `ArchiveWriter` wrote. Throws `kBadFile` rather than read past the end.
class ArchiveReader {
 public:
  explicit ArchiveReader(ByteView bytes) : rest_(bytes) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (read(values), ...);
  }

  void expect_end() const { require(rest_.empty()); }

 private:
  static void require(bool condition) {
    if (!condition) throw Error(ErrorCode::kBadFile, "a saved record is cut short or has bytes to spare");
  }

  std::uint64_t read_integer() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      require(shift < 64 && !rest_.empty());
      const auto byte = static_cast<std::uint64_t>(rest_.front());
      rest_ = rest_.subspan(1);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }

  template <typename T>
  void read(T& value) {
    if constexpr (ArchivedInteger<T>) {
      value = static_cast<T>(read_integer());
    } else if constexpr (std::is_same_v<T, double>) {
      value = std::bit_cast<double>(read_integer());
    } else if constexpr (ArchivedSequence<T>) {
      const std::uint64_t size = read_integer();
      require(size <= rest_.size());  // Every element takes a byte or more.
      if constexpr (sizeof(*value.data()) == 1) {
        value.resize(size);
        if (size != 0) std::memcpy(value.data(), rest_.data(), size);
        rest_ = rest_.subspan(size);
      } else {
        // An element may be far larger than its encoding, so a long sequence gets room only as it proves to be there.
        constexpr std::uint64_t kTrustedSize = 256;
        value.resize(std::min(size, kTrustedSize));
        for (std::uint64_t i = 0; i < size; ++i) {
          if (i == value.size()) value.resize(std::min(size, 2 * i));
          read(value[i]);
        }
      }
    } else {
      std::apply([this](auto&... members) { (*this)(members...); }, fields(value));
    }
  }

  ByteView rest_;
};

template <typename... Values>
Bytes encode(const Values&... values) {
  ArchiveWriter writer;
  writer(values...);
  return writer.take();
}

template <typename T>
T decode(ByteView bytes) {
  T value{};
  ArchiveReader reader(bytes);
  reader(value);
  reader.expect_end();
  return value;
}

}  // namespace sinter
