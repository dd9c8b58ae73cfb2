// The models that the tests of examples/generate use, and what scripts/make_gguf_fixtures.py stored of them.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "examples/common/settings.h"
#include "examples/generate/model.h"
#include "gtest/gtest.h"

namespace generate {

using Tokens = std::vector<Token>;

/// A copy of the tree, run from its root, has its own.
inline std::filesystem::path data_file(const std::string& name) {
  const std::filesystem::path relative = "tests/examples/data/" + name;
  return std::filesystem::exists(relative) ? relative : SINTER_SOURCE_DIR / relative;
}

inline common::Json expected_of(const std::string& model) {
  return common::Settings(data_file("generate.json")).json().at(model);
}

class SmolLm2 : public testing::Test {
 protected:
  void SetUp() override {
    if (std::filesystem::exists(default_model() / "model.safetensors")) return;
    const char* ci = std::getenv("CI");
    const std::string message = "The model is not in " + default_model().string() + ": run scripts/fetch-model smollm2";
    if (ci != nullptr && std::string(ci) == "true") FAIL() << message;
    GTEST_SKIP() << message;
  }

  const common::Json expected = expected_of("smollm2");
};

}  // namespace generate
