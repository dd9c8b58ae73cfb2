#include "runtime/disk_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "runtime/file_size_limit.h"
#include "sinter/disk_cache.h"
#include "sinter/error.h"
#include "sinter/settings.h"

namespace sinter {
namespace {

// A file is this header, the key, then the value.
struct Header {
  std::array<char, 8> magic = {'S', 'I', 'N', 'T', 'E', 'R', '0', '1'};
  std::uint64_t key_size = 0;
  std::uint64_t checksum = 0;
};

constexpr std::size_t kHashDigits = 32;
constexpr std::int64_t kDiskBlockBytes = 4096;  // What even the smallest file takes up.
// A process looks at the whole folder after writing this share of the limit. Others write unseen in between.
constexpr std::int64_t kSweepsPerLimit = 8;

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] int get() const { return descriptor_; }

  // Entries hold code that will be run, so nobody else may be able to have written them.
  [[nodiscard]] std::optional<struct stat> status_if_private() const {
    struct stat status{};
    if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) return std::nullopt;
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return std::nullopt;
    return status;
  }

  // Repeats `read` or `write` until it has covered `bytes`.
  template <typename Byte, typename Call>
  [[nodiscard]] bool transfer(std::span<Byte> bytes, Call call) const {
    while (!bytes.empty()) {
      const ssize_t count = call(descriptor_, bytes.data(), bytes.size());
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return false;
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
    return true;
  }

 private:
  int descriptor_;
};

// Everything is then opened through this descriptor, so the folder cannot be swapped after it has been checked.
File open_folder(const std::string& path) { return File(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); }

void make_private_folders(const std::filesystem::path& folder) {
  std::filesystem::path path;
  for (const std::filesystem::path& part : folder) mkdir((path /= part).c_str(), S_IRWXU);
}

std::string file_name(EntryKind kind, ByteView key) {
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  return absl::StrCat(absl::Hex(hash.high64, absl::kZeroPad16), absl::Hex(hash.low64, absl::kZeroPad16),
                      kind == EntryKind::kPlan ? ".plan" : ".kernel");
}

// True for an entry, finished or not. The folder may hold other files, which are never removed.
bool is_entry_name(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kHashDigits) return false;
  name.remove_prefix(kHashDigits);
  if (name.ends_with(".tmp")) name = name.substr(0, name.find('.', 1));
  return name == ".plan" || name == ".kernel";
}

Header header_for(ByteView key, ByteView value) {
  return {.key_size = key.size(), .checksum = XXH3_64bits(value.data(), value.size())};
}

std::int64_t size_on_disk(std::int64_t bytes) {
  return std::max<std::int64_t>((bytes + kDiskBlockBytes - 1) / kDiskBlockBytes, 1) * kDiskBlockBytes;
}

// An entry's time of modification is that of its last use. The file system's own clock is too coarse to order them.
void mark_used(const File& file) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const std::array times = {now, now};
  futimens(file.get(), times.data());
}

struct Entry {
  std::pair<std::int64_t, std::int64_t> last_use;
  std::int64_t size = 0;
  std::string name;

  friend auto operator<=>(const Entry&, const Entry&) = default;
};

std::vector<Entry> list_entries(const File& folder) {
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(fdopendir(fcntl(folder.get(), F_DUPFD_CLOEXEC, 0)));
  if (listing == nullptr) return {};

  std::vector<Entry> entries;
  while (const dirent* entry = readdir(listing.get())) {
    struct stat status{};
    if (!is_entry_name(entry->d_name) || fstatat(folder.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode)) {
      continue;
    }
    entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, size_on_disk(status.st_size), entry->d_name});
  }
  return entries;
}

// Removes the least recently used entries until the rest fit in `bytes`.
void sweep(const File& folder, std::int64_t bytes) {
  std::vector<Entry> entries = list_entries(folder);
  std::ranges::sort(entries, std::greater());
  for (const auto& [last_use, size, name] : entries) {
    // An entry that could never fit does not push the others out.
    if (size <= bytes) {
      bytes -= size;
    } else {
      unlinkat(folder.get(), name.c_str(), 0);
    }
  }
}

// A name may have been left by a killed process with the same id, as every run of a container has.
File create_temporary(const File& folder, const std::string& name, std::string& temporary) {
  for (int attempt = 0;; ++attempt) {
    temporary = absl::StrCat(name, ".", getpid(), ".", attempt, ".tmp");
    const int file =
        openat(folder.get(), temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file >= 0 || errno != EEXIST) return File(file);
  }
}

// There is no fsync: an entry that a crash tears fails its checksum.
void write_entry(const File& folder, const std::string& name, ByteView key, ByteView value) {
  std::string temporary;
  const File file = create_temporary(folder, name, temporary);
  if (file.get() < 0) return;
  const Header header = header_for(key, value);
  const bool written = file.transfer(ByteView(std::as_bytes(std::span(&header, 1))), write) &&
                       file.transfer(key, write) && file.transfer(value, write);
  mark_used(file);
  if (!written || renameat(folder.get(), temporary.c_str(), folder.get(), name.c_str()) != 0) {
    unlinkat(folder.get(), temporary.c_str(), 0);
  }
}

[[noreturn]] void fail(const char* action, const std::filesystem::path& path, int cause) {
  throw Error(ErrorCode::kIo,
              absl::StrCat("cannot ", action, " '", path.string(), "': ", std::generic_category().message(cause)));
}

DiskCacheUsage count_entries(bool remove) {
  const std::string path = cache_dir();
  const File folder = open_folder(path);
  if (const int cause = errno; folder.get() < 0) {
    if (cause == ENOENT) return {};
    fail("list the cache folder", path, cause);
  }
  DiskCacheUsage usage{.is_trusted = folder.status_if_private().has_value()};
  for (const Entry& entry : list_entries(folder)) {
    // Another process may have evicted it meanwhile.
    if (remove && unlinkat(folder.get(), entry.name.c_str(), 0) != 0 && errno != ENOENT) {
      const int cause = errno;
      fail("remove", std::filesystem::path(path) / entry.name, cause);
    }
    usage.plans += entry.name.ends_with(".plan") ? 1 : 0;
    usage.kernels += entry.name.ends_with(".kernel") ? 1 : 0;
    usage.bytes += entry.size;
  }
  return usage;
}

}  // namespace

DiskCacheUsage disk_cache_usage() { return count_entries(/*remove=*/false); }

DiskCacheUsage clear_disk_cache() { return count_entries(/*remove=*/true); }

DiskStore& DiskStore::global() {
  static auto* const instance = new DiskStore;
  return *instance;
}

std::optional<Bytes> DiskStore::load(EntryKind kind, ByteView key) {
  const File folder = open_folder(cache_dir());
  if (!folder.status_if_private()) return std::nullopt;
  // O_NONBLOCK keeps a pipe of this name from stopping the program.
  const File file(openat(folder.get(), file_name(kind, key).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const std::optional<struct stat> status = file.status_if_private();
  const auto value_start = static_cast<std::int64_t>(sizeof(Header) + key.size());
  if (!status || !S_ISREG(status->st_mode) || status->st_size < value_start ||
      status->st_size > limits().disk_cache_bytes) {
    return std::nullopt;
  }

  Bytes header(sizeof(Header));
  Bytes saved_key(key.size());
  Bytes value(static_cast<std::size_t>(status->st_size - value_start));
  for (Bytes* part : {&header, &saved_key, &value}) {
    if (!file.transfer(std::span(*part), read)) return std::nullopt;
  }
  const Header expected = header_for(key, value);
  if (std::memcmp(header.data(), &expected, sizeof(Header)) != 0 || !std::ranges::equal(saved_key, key)) {
    return std::nullopt;
  }
  mark_used(file);
  return value;
}

void DiskStore::save(EntryKind kind, ByteView key, ByteView value) {
  const std::string path = cache_dir();
  const std::int64_t limit = limits().disk_cache_bytes;
  const std::size_t file_bytes = sizeof(Header) + key.size() + value.size();
  const std::int64_t size = size_on_disk(static_cast<std::int64_t>(file_bytes));
  if (size > limit || !is_within_file_size_limit(file_bytes)) return;
  if (access(path.c_str(), F_OK) != 0) make_private_folders(path);
  const File folder = open_folder(path);
  if (!folder.status_if_private()) return;

  // It is held while writing too: a sweep would not count an entry that another thread has yet to finish.
  const std::lock_guard lock(mutex_);
  if (size > allowance_ || path != swept_folder_ || limit != swept_limit_) {
    swept_folder_ = path;
    swept_limit_ = limit;
    allowance_ = std::max(size, limit / kSweepsPerLimit);
    sweep(folder, limit - allowance_);
  }
  allowance_ -= size;
  write_entry(folder, file_name(kind, key), key, value);
}

}  // namespace sinter
