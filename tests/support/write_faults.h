// Failing a program's own writes. Linking this puts another `write` in the place of the C library's.
#pragma once

#include <cstdint>
#include <filesystem>

namespace sinter::test {

enum class WriteFault : std::uint8_t { kNone, kNoSpace, kKill };

/// From now on a file under `folder` takes `room` bytes, and the write that would add another meets `fault`. Call it
/// while no other thread writes.
void set_write_fault(WriteFault fault, const std::filesystem::path& folder = ".", std::int64_t room = 0);

}  // namespace sinter::test
