#include "io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "io/quote.h"
#include "runtime/file_size_limit.h"
#include "sinter/error.h"

namespace sinter {
namespace {

[[noreturn]] void fail(const char* action, const std::filesystem::path& path, const std::string& reason) {
  throw Error(ErrorCode::kIo, absl::StrCat("cannot ", action, " '", path.string(), "': ", reason));
}

std::string system_reason() { return std::generic_category().message(errno); }

std::string why_not_regular(const struct stat& status) {
  return S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "it is not a regular file";
}

}  // namespace

InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {  // A pipe would wait for its writer.
  if (descriptor_ < 0) fail("read", path_, system_reason());
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    fail("read", path_, why_not_regular(status));
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
}

InputFile::~InputFile() { ::close(descriptor_); }

void InputFile::read(std::uint64_t offset, std::span<std::byte> destination) const {
  while (!destination.empty()) {
    const ssize_t count = ::pread(descriptor_, destination.data(), destination.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail("read", path_, count == 0 ? "it was truncated after it was opened" : system_reason());
    destination = destination.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

std::string InputFile::read_text(std::uint64_t offset, std::size_t length) const {
  std::string text(length, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

MappedFile::MappedFile(std::filesystem::path path) : file_(std::move(path)) {
  if (file_.size() == 0) return;
  void* start = ::mmap(nullptr, file_.size(), PROT_READ, MAP_PRIVATE, file_.descriptor_, 0);
  if (start == MAP_FAILED) fail("map", file_.path(), system_reason());
  start_ = static_cast<std::byte*>(start);
}

MappedFile::~MappedFile() {
  if (start_ != nullptr) ::munmap(start_, file_.size());
}

std::uint64_t MappedFile::current_size() const {
  struct stat status{};
  if (::fstat(file_.descriptor_, &status) != 0) fail("read", path(), system_reason());
  return static_cast<std::uint64_t>(status.st_size);
}

void MappedFile::release(std::span<const std::byte> part) const {
  const std::ptrdiff_t offset = part.data() - start_;
  const std::ptrdiff_t into_page = offset % ::sysconf(_SC_PAGESIZE);
  ::madvise(start_ + offset - into_page, part.size() + into_page, MADV_DONTNEED);
}

AtomicOutputFile::AtomicOutputFile(std::filesystem::path path) : path_(std::move(path)) {
  struct stat earlier{};
  const bool replaces = ::stat(path_.c_str(), &earlier) == 0;
  if (!replaces && errno == ELOOP) fail("write", path_, system_reason());
  if (replaces && !S_ISREG(earlier.st_mode)) fail("write", path_, why_not_regular(earlier));
  // A link stays, and what it leads to is written, even if that is not there yet.
  target_ = path_;
  for (std::error_code error; std::filesystem::is_symlink(target_, error);) {
    target_ = target_.parent_path() / std::filesystem::read_symlink(target_, error);
    if (error) fail("write", path_, error.message());
  }

  // A rename is atomic only within one file system, so the temporary file lies beside its target.
  static std::atomic<std::uint64_t> serial = 0;
  const mode_t mode = replaces ? earlier.st_mode & ACCESSPERMS : DEFFILEMODE;
  while (descriptor_ < 0) {
    temporary_ = target_.parent_path() / absl::StrCat(".sinter-", ::getpid(), "-", serial++, ".partial");
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor_ < 0 && errno != EEXIST) fail("write", path_, system_reason());
  }
  if (replaces) ::fchmod(descriptor_, mode);  // Undoes the umask, on a file system that has permissions.
}

AtomicOutputFile::~AtomicOutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicOutputFile::append(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  if (!is_within_file_size_limit(size_)) fail("write", path_, std::generic_category().message(EFBIG));
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("write", path_, system_reason());
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void AtomicOutputFile::commit() {
  if (::fsync(descriptor_) != 0 || ::close(std::exchange(descriptor_, -1)) != 0 ||
      std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail("write", path_, system_reason());
  }
  temporary_.clear();
  // The new name outlasts a power cut only once its folder is on the disk. Not every file system can be asked for that.
  const int folder = ::open((target_.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  ::fsync(folder);
  ::close(folder);
}

std::optional<std::filesystem::path> file_beside(const std::filesystem::path& owner, std::string_view name) {
  namespace fs = std::filesystem;
  const fs::path relative(name);
  if (name.empty() || name.find('\0') != std::string_view::npos || relative.is_absolute() ||
      std::count(relative.begin(), relative.end(), "..") > 0) {
    return std::nullopt;
  }
  const auto real = [&](const fs::path& path) {
    std::error_code error;
    fs::path found = fs::canonical(path, error);
    if (!error) return found;
    throw Error(ErrorCode::kIo,
                absl::StrCat("cannot read ", quote(name), ", which '", owner.string(), "' names: ", error.message()));
  };
  const fs::path folder = real(owner.parent_path() / ".");
  fs::path file = real(folder / relative);
  const bool is_below = std::ranges::mismatch(folder, file).in1 == folder.end();
  if (!is_below && file.parent_path() != real(owner).parent_path()) return std::nullopt;
  return file;
}

std::vector<std::byte> staging_memory(std::uint64_t bytes, const std::string& what,
                                      const std::filesystem::path& path) try {
  return std::vector<std::byte>(bytes);
} catch (const std::bad_alloc&) {
  throw Error(ErrorCode::kOutOfMemory,
              absl::StrCat("the host has no room for the ", bytes, " bytes of ", what, " in '", path.string(), "'"));
}

}  // namespace sinter
