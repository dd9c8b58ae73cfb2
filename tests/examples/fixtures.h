// The stored results and the downloaded models that the tests of the examples use.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "examples/common/source_tree.h"
#include "gtest/gtest.h"

namespace common {

/// A file of tests/examples/data, unless the environment variable names a copy.
inline std::filesystem::path data_file(const std::string& name, const char* variable = nullptr) {
  return find_in_tree("tests/examples/data/" + name, variable);
}

/// For a `SetUp`: skips the test if scripts/fetch-model has not put `model` in `folder`, or with CI=true fails it.
inline void require_model(const std::filesystem::path& folder, const std::string& model) {
  if (std::filesystem::exists(folder / "model.safetensors")) return;
  const std::string message = "The model is not in " + folder.string() + ": run scripts/fetch-model " + model;
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string(ci) == "true") FAIL() << message;
  GTEST_SKIP() << message;
}

}  // namespace common
