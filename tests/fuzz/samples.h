// What the seeds and the targets share.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "io/program/manifest_builder.h"

namespace sinter::fuzz {

/// Makes the CPU the default device, and turns the disk cache off.
void set_up();

/// Small programs with most kinds of op and step. The plans among the seeds are for their graphs.
std::vector<DescribedProgram> sample_programs();

void write_file(const std::filesystem::path& path, std::string_view bytes);
inline void write_file(const std::filesystem::path& path, ByteView bytes) {
  write_file(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace sinter::fuzz
