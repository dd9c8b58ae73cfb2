// Reading the NAME=VALUE options, whose names are a model's and may hold "=" themselves.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cli/model.h"

namespace sinter::cli {

/// What `--input`, `--shape` and `--dim` say.
struct Assignments {
  std::map<std::string, std::string> files;
  std::map<std::string, Shape> shapes;
  std::map<std::string, std::int64_t> dims;
};

/// Throws if one is malformed, comes twice, or has a name that no signature has.
Assignments parse_assignments(const Options& options, const std::vector<Signature>& signatures);

}  // namespace sinter::cli
