// ONNX's own node tests, from the folder that SINTER_ONNX_NODE_TESTS names. Each must pass, or be refused by name.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <set>

#include "gtest/gtest.h"
#include "onnx/stored_tensors.h"
#include "sinter/sinter.h"

namespace sinter::onnx {
namespace {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Value read_value(const fs::path& path) {
  const std::string message = contents_of(path);
  ExternalData external{path};
  return load_tensor(parse_tensor(message), external, default_device());
}

// Whether it has only tensors of Sinter's dtypes, and no op for control flow, strings, optimizers or random numbers.
bool counts(const ModelProto& model) {
  const std::set<std::string> others = {"If",   "Loop",     "Scan",      "Adagrad",
                                        "Adam", "Momentum", "Bernoulli", "RandomUniformLike"};
  const auto is_ours = [](const ValueInfo& port) { return dtype_numbered(port.data_type).has_value(); };
  return std::ranges::all_of(model.graph.inputs, is_ours) && std::ranges::all_of(model.graph.outputs, is_ours) &&
         std::ranges::none_of(model.graph.nodes, [&](const NodeProto& node) { return others.contains(node.op); });
}

// The tolerances are those of ONNX's own runner.
testing::AssertionResult agrees(const Tensor& found, const Value& wanted) {
  if (found.dtype() != wanted.dtype || found.shape() != wanted.shape) {
    return testing::AssertionFailure() << found.dtype() << found.shape() << " should be " << wanted.dtype
                                       << wanted.shape;
  }
  const long double relative = !is_floating(wanted.dtype) ? 0 : (wanted.dtype == bf16 ? 0x1p-6 : 1e-3);
  const std::vector<long double> expected = wanted.numbers();
  for (std::size_t i = 0; const long double value : Value::of(found).numbers()) {
    const long double other = expected[i++];
    const bool is_near = std::isfinite(other) && std::abs(value - other) <= 1e-7 + (relative * std::abs(other));
    if (value == other || is_near || (std::isnan(value) && std::isnan(other))) continue;
    return testing::AssertionFailure() << "element " << i - 1 << " is " << value << ", and should be " << other;
  }
  return testing::AssertionSuccess();
}

bool passes(const fs::path& folder) try {
  const Model model(folder / "model.onnx");
  const auto data = [&](const std::string& kind, std::size_t number) {
    return read_value(folder / "test_data_set_0" / (kind + "_" + std::to_string(number) + ".pb"));
  };
  NamedTensors inputs;
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    const Value value = data("input", i);
    inputs[model.inputs()[i].name] = value.known ? tensor(*value.known, value.shape, value.dtype) : value.tensor;
  }
  bool all_agree = true;
  for (std::size_t i = 0; const Tensor& output : model(inputs)) {
    const testing::AssertionResult result = agrees(output, data("output", i++));
    EXPECT_TRUE(result) << folder.filename() << ", output " << i - 1;
    all_agree &= static_cast<bool>(result);
  }
  return all_agree;
} catch (const Error& error) {
  const std::string message = error.what();
  const bool has_name =
      message.find("the op \"") != std::string::npos || message.find("the type ") != std::string::npos;
  EXPECT_TRUE(error.code() == ErrorCode::kUnsupported && has_name) << folder.filename() << ": " << message;
  return false;
}

TEST(NodeTests, PassOrAreRefusedByName) {
  const char* root = std::getenv("SINTER_ONNX_NODE_TESTS");
  ASSERT_NE(root, nullptr) << "SINTER_ONNX_NODE_TESTS must name the package's backend/test/data/node";
  int counted = 0;
  int passed = 0;
  for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(root), {})) {
    const bool is_counted = counts(parse_model(contents_of(folder / "model.onnx")));
    const bool has_passed = passes(folder);
    counted += is_counted;
    passed += is_counted && has_passed;
  }
  std::cout << passed << " of " << counted << " pass\n";
  ASSERT_GT(counted, 0);
  EXPECT_GE(passed, 0.85 * counted);
}

}  // namespace
}  // namespace sinter::onnx
