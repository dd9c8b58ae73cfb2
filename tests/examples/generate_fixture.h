// The models that the tests of examples/generate use, and what scripts/make_gguf_fixtures.py stored of them.
#pragma once

#include <string>

#include "examples/common/settings.h"
#include "examples/generate/model.h"
#include "gtest/gtest.h"
#include "tests/examples/fixtures.h"

namespace generate {

using Tokens = std::vector<Token>;
using common::data_file;

inline common::Json expected_of(const std::string& model) {
  return common::Settings(data_file("generate.json")).json().at(model);
}

class SmolLm2 : public testing::Test {
 protected:
  void SetUp() override { common::require_model(default_model(), "smollm2"); }

  const common::Json expected = expected_of("smollm2");
};

}  // namespace generate
