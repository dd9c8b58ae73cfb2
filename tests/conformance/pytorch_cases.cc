#include "tests/conformance/pytorch_cases.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>

#include "gtest/gtest.h"
#include "sinter/eval.h"
#include "sinter/safetensors.h"
#include "tests/support/inputs.h"

namespace sinter::test {
namespace {

// A case that has been recorded.
struct Trial {
  std::string name;
  std::vector<Tensor> actual;
  std::vector<Tensor> expected;
};

// By the defaults of torch.testing.assert_close, but for NaN, which matches NaN.
bool is_close(long double actual, long double expected, DType dtype) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (!is_floating(dtype) || std::isinf(expected)) return actual == expected;
  const double relative = dtype == bf16 ? 1.6e-2 : dtype == f16 ? 1e-3 : dtype == f32 ? 1.3e-6 : 1e-7;
  const double absolute = dtype == f64 ? 1e-7 : 1e-5;
  return std::abs(actual - expected) <= absolute + relative * std::abs(expected);
}

testing::AssertionResult matches(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure() << "it is " << actual.dtype() << ' ' << actual.shape() << ", and PyTorch's is "
                                       << expected.dtype() << ' ' << expected.shape();
  }
  const Values found = values_of(actual);
  const Values wanted = values_of(expected);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (is_close(found[i], wanted[i], actual.dtype())) continue;
    return testing::AssertionFailure() << "element " << i << " is " << found[i] << ", and PyTorch's is " << wanted[i];
  }
  return testing::AssertionSuccess();
}

// The tensors named `prefix` and then 0, 1 and so on.
std::vector<Tensor> load_numbered(const SafetensorsFile& file, const std::string& prefix) {
  std::vector<Tensor> tensors;
  while (file.contains(prefix + std::to_string(tensors.size()))) {
    tensors.push_back(file.load(prefix + std::to_string(tensors.size())));
  }
  return tensors;
}

bool device_supports(const std::vector<Tensor>& tensors) {
  const std::vector<DType> supported = supported_dtypes();
  return std::ranges::all_of(tensors, [&](const Tensor& x) { return std::ranges::count(supported, x.dtype()) != 0; });
}

void expect_same_names(const SafetensorsFile& file, const std::vector<PyTorchCase>& cases) {
  std::set<std::string> stored;
  for (const std::string& name : file.names()) stored.insert(name.substr(0, name.rfind('/')));
  for (const PyTorchCase& each : cases) {
    if (stored.erase(std::string(each.name)) == 0) ADD_FAILURE() << each.name << " is not stored, or is listed twice";
  }
  for (const std::string& name : stored) ADD_FAILURE() << name << " is stored, and has no C++ counterpart";
}

// Reports an error as a failure of the case, so that the other cases are still tried.
void attempt(std::string_view name, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    ADD_FAILURE() << name << " threw: " << error.what();
  }
}

}  // namespace

void expect_same_as_pytorch(std::string_view family, const std::vector<PyTorchCase>& cases) {
  const SafetensorsFile file(std::string(SINTER_FIXTURE_DIR "/").append(family).append(".safetensors"));
  expect_same_names(file, cases);

  std::vector<Trial> trials;
  std::vector<Tensor> results;
  for (const PyTorchCase& each : cases) {
    const std::string name(each.name);
    const std::vector<Tensor> inputs = load_numbered(file, name + "/in");
    const std::vector<Tensor> expected = load_numbered(file, name + "/out");
    if (expected.empty() || !device_supports(inputs) || !device_supports(expected)) continue;
    attempt(name, [&] {
      trials.push_back({name, each.function(inputs).tensors, expected});
      results.insert(results.end(), trials.back().actual.begin(), trials.back().actual.end());
    });
  }
  attempt(family, [&] { eval(results); });

  for (const Trial& trial : trials) {
    EXPECT_EQ(trial.actual.size(), trial.expected.size()) << "the number of outputs of " << trial.name;
    for (std::size_t i = 0; i < std::min(trial.actual.size(), trial.expected.size()); ++i) {
      attempt(trial.name, [&] {
        EXPECT_TRUE(matches(trial.actual[i], trial.expected[i])) << "output " << i << " of " << trial.name;
      });
    }
  }
}

}  // namespace sinter::test
