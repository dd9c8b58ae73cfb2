#include "io/program/container.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "io/bad_file.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace sinter {
namespace {

static_assert(std::endian::native == std::endian::little,
              "a saved program's numbers are written as they lie in memory");

constexpr std::uint64_t kChecksumBytes = sizeof(std::uint64_t);

// Each is read whole, and takes several times its size once it is decoded. A node takes about 130 bytes of a manifest.
constexpr std::uint64_t kMostManifestBytes = std::uint64_t{256} << 20;
constexpr std::uint64_t kMostCodeBytes = std::uint64_t{1} << 30;

void check_limits(const ProgramHeader& header, ErrorCode code) {
  const auto check = [code](const char* block, std::uint64_t bytes, std::uint64_t most) {
    if (bytes <= most) return;
    throw Error(code, absl::StrCat("the program's ", block, " has ", bytes, " bytes, where the limit is ", most));
  };
  check("manifest", header.manifest_bytes, kMostManifestBytes);
  check("code", header.code_bytes, kMostCodeBytes);
}

template <typename T>
ByteView bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

std::uint64_t file_bytes(const ProgramHeader& header, std::span<const std::uint64_t> weight_bytes) {
  std::vector<std::uint64_t> blocks = {sizeof header, header.manifest_bytes, header.code_bytes};
  blocks.insert(blocks.end(), weight_bytes.begin(), weight_bytes.end());
  std::uint64_t total = blocks.size() * kChecksumBytes;
  for (const std::uint64_t bytes : blocks) {
    if (__builtin_add_overflow(total, bytes, &total)) reject("its blocks are larger than any file");
  }
  return total;
}

}  // namespace

std::uint64_t block_checksum(ByteView block, std::uint64_t offset) {
  return XXH3_64bits_withSeed(block.data(), block.size(), offset);
}

ProgramWriter::ProgramWriter(const std::filesystem::path& path, ByteView manifest, ByteView code,
                             std::span<const std::uint64_t> weight_bytes)
    : file_(path) {
  ProgramHeader header{.manifest_bytes = manifest.size(), .code_bytes = code.size()};
  check_limits(header, ErrorCode::kInvalidArgument);
  header.file_bytes = file_bytes(header, weight_bytes);
  for (const ByteView block : {bytes_of(header), manifest, code}) add(block);
}

void ProgramWriter::add(ByteView block) {
  file_.append(block);
  file_.append(bytes_of(block_checksum(block, offset_)));
  offset_ += block.size() + kChecksumBytes;
}

ProgramReader::ProgramReader(const std::filesystem::path& path) : file_(path) {
  Bytes start(std::min<std::uint64_t>(file_.size(), sizeof header_.magic));
  file_.read(0, start);
  if (!std::ranges::equal(start, bytes_of(header_.magic).first(start.size()))) {
    reject("it is not a saved program, which starts with SINTERPG");
  }
  std::memcpy(&header_, read(sizeof header_, "the header").data(), sizeof header_);
  if (header_.format == 0) reject("there is no format 0");
  if (header_.format > kProgramFormat) {
    throw Error(ErrorCode::kVersionMismatch, absl::StrCat("it is in format ", header_.format,
                                                          ", and this release of Sinter reads up to ", kProgramFormat));
  }
  if (file_.size() != header_.file_bytes) {
    reject(file_.size() < header_.file_bytes ? "it is truncated" : "it has been extended", ": it has ", file_.size(),
           " bytes, and was saved with ", header_.file_bytes);
  }
  check_limits(header_, ErrorCode::kBadFile);
}

void ProgramReader::check_weights(std::span<const std::uint64_t> weight_bytes) const {
  const std::uint64_t expected = file_bytes(header_, weight_bytes);
  if (expected == file_.size()) return;
  reject("its blocks add up to ", expected, " bytes, and it has ", file_.size());
}

Bytes ProgramReader::read(std::uint64_t bytes, const std::string& what) {
  const std::uint64_t rest = file_.size() - offset_;
  if (rest < kChecksumBytes || bytes > rest - kChecksumBytes) reject("it is truncated: it ends inside " + what);
  Bytes block = staging_memory(bytes, what, file_.path());
  std::uint64_t checksum = 0;
  file_.read(offset_, block);
  file_.read(offset_ + bytes, std::as_writable_bytes(std::span(&checksum, 1)));
  if (checksum != block_checksum(block, offset_)) reject("it has been altered: " + what + " fails its checksum");
  offset_ += bytes + kChecksumBytes;
  return block;
}

}  // namespace sinter
