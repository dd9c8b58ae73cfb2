// The outer form of a saved program: a header, the manifest, the code and the stored weights, each a block of bytes
// that is followed by its checksum.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "io/file.h"
#include "sinter/operation.h"

namespace sinter {

/// Raised when a file holds something that an older release would misread.
inline constexpr std::uint64_t kProgramFormat = 1;

/// The first block. It has this form in every version, so that damage can be told from a newer file.
struct ProgramHeader {
  /// "SINTERPG".
  std::uint64_t magic = 0x4750'5245'544e'4953;
  std::uint64_t format = kProgramFormat;
  std::uint64_t file_bytes = 0;
  std::uint64_t manifest_bytes = 0;
  std::uint64_t code_bytes = 0;
};

/// What follows the block that starts at `offset`. It depends on that, so that blocks cannot change places.
std::uint64_t block_checksum(ByteView block, std::uint64_t offset);

/// Writes the blocks in order. The file appears whole or not at all.
class ProgramWriter {
 public:
  /// Writes all but the weights, whose sizes these are.
  ProgramWriter(const std::filesystem::path& path, ByteView manifest, ByteView code,
                std::span<const std::uint64_t> weight_bytes);

  /// Appends a block, which is the next weight.
  void add(ByteView block);
  void commit() { file_.commit(); }

 private:
  AtomicOutputFile file_;
  std::uint64_t offset_ = 0;
};

/// Reads the blocks in order, and throws `kBadFile` for one that is cut short or altered.
class ProgramReader {
 public:
  /// Checks the header against the file's size. Throws `kVersionMismatch` for a newer format.
  explicit ProgramReader(const std::filesystem::path& path);

  Bytes read_manifest() { return read(header_.manifest_bytes, "the manifest"); }
  Bytes read_code() { return read(header_.code_bytes, "the code"); }
  /// Throws unless blocks of these sizes are exactly what follows the code.
  void check_weights(std::span<const std::uint64_t> weight_bytes) const;
  /// The next block. `what` names it in errors.
  Bytes read(std::uint64_t bytes, const std::string& what);

 private:
  InputFile file_;
  ProgramHeader header_;
  std::uint64_t offset_ = 0;
};

}  // namespace sinter
