// Files for the formats to read and write. A file's every failure is a `kIo` error with the path and the system's
// reason.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sinter {

/// A regular file, read at any offset from any thread. It is not mapped, since a mapped file that another process
/// shortens ends this one with SIGBUS.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// The size when it was opened.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Fills all of `destination`.
  void read(std::uint64_t offset, std::span<std::byte> destination) const;
  /// The same as a string. The caller has checked `length` against `size()`.
  [[nodiscard]] std::string read_text(std::uint64_t offset, std::size_t length) const;

 private:
  friend class MappedFile;

  std::filesystem::path path_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

/// A regular file in the address space. Touching a byte beyond its `current_size` raises SIGBUS.
class MappedFile {
 public:
  explicit MappedFile(std::filesystem::path path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return file_.path(); }
  /// As many as there were when it was opened.
  [[nodiscard]] std::span<const std::byte> bytes() const { return {start_, file_.size()}; }
  [[nodiscard]] std::uint64_t current_size() const;
  /// Stops some of `bytes()` from counting as this process's memory. They can still be read.
  void release(std::span<const std::byte> part) const;

 private:
  InputFile file_;
  std::byte* start_ = nullptr;
};

/// A file that appears at its path whole or not at all. Without `commit`, nothing is left behind.
class AtomicOutputFile {
 public:
  explicit AtomicOutputFile(std::filesystem::path path);
  ~AtomicOutputFile();
  AtomicOutputFile(const AtomicOutputFile&) = delete;
  AtomicOutputFile& operator=(const AtomicOutputFile&) = delete;

  void append(std::span<const std::byte> bytes);
  /// Flushes to the disk and takes the place of any earlier file, with its permissions. A link to it is kept.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path target_;  // `path_` with its links followed.
  std::filesystem::path temporary_;
  std::uint64_t size_ = 0;
  int descriptor_ = -1;
};

/// The file that another, `owner`, calls `name`; empty unless it is in the owner's folder or below it. If `owner` is a
/// link, the folder that it leads to counts too, since a download cache keeps links to files that lie side by side.
std::optional<std::filesystem::path> file_beside(const std::filesystem::path& owner, std::string_view name);

/// Host memory for the bytes of `what` on their way to or from a file. Throws `kOutOfMemory`.
std::vector<std::byte> staging_memory(std::uint64_t bytes, const std::string& what, const std::filesystem::path& path);

}  // namespace sinter
