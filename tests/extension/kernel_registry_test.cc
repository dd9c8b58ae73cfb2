// Registering kernels, and how they bid for primitives.
#include "fusers/registered/kernel_registry.h"

#include <cstdlib>
#include <cstring>

#include "fusers/registry.h"
#include "gmock/gmock.h"
#include "tests/extension/host_kernels.h"
#include "tests/runtime/throws.h"

namespace sinter::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Kernel constant_kernel(const char* op, const char* name, float value, double efficiency) {
  Kernel kernel = map_kernel(op, name, [value](float, const OpAttributes&) { return value; });
  kernel.efficiency = efficiency;
  return kernel;
}

// Stores one word, which is part of its code: mov rax, [rdi]; mov dword ptr [rax], word; ret.
Kernel machine_code_kernel(std::uint8_t word) {
  Bytes code;
  for (const int byte : {0x48, 0x8b, 0x07, 0xc7, 0x00, int{word}, 0, 0, 0, 0xc3}) code.push_back(std::byte(byte));
  const auto launch = [](const KernelCall&, const KernelBuffers& buffers) {
    return KernelLaunch{1, argument_block(buffers.outputs[0])};
  };
  return {.op = "stored_word",
          .name = "by_hand",
          .backend = "cpu",
          .dtypes = {i32},
          .code = DeviceCode{{.name = "entry", .code = code}, launch}};
}

int word_to_store() {
  const char* text = std::getenv("SINTER_TEST_WORD");
  return text != nullptr ? std::stoi(text) : 1;
}

// The results are wrong on purpose, so that each shows which kernel ran. Random graphs have none of these lengths.
const bool kRegistered = [] {
  const auto only = [](Kernel kernel, std::int64_t least, std::int64_t most) {
    kernel.refuse = [=](const KernelCall& call, const DeviceProperties&) -> std::optional<std::string> {
      const std::int64_t count = element_count(call.inputs[0].shape);
      if (count >= least && count <= most) return std::nullopt;
      return "not my length";
    };
    register_kernel(kernel);
  };
  only(constant_kernel("acosh", "quick", 1, 2), 100'003, 100'005);
  only(constant_kernel("acosh", "quicker", 2, 3), 100'004, 100'005);
  only(constant_kernel("acosh", "as_quick", 3, 3), 100'005, 100'005);
  only(constant_kernel("acosh", "slow", 4, 0.5), 100'003, 100'006);
  Kernel absent = constant_kernel("acosh", "absent", 5, 100);
  absent.available = [] { return std::getenv("SINTER_TEST_INSTALLED") != nullptr; };
  only(absent, 100'003, 100'006);

  Kernel first_of_view = map_kernel("atanh", "strided", {});
  first_of_view.code = HostCode{[](const KernelCall& call, const KernelBuffers& buffers) {
    const InputLayout& input = call.inputs[0];
    for (std::int64_t i = 0; i < input.shape[0]; ++i) {
      buffers.outputs[0].as<float>()[i] = buffers.inputs[0].as<float>()[input.offset + (i * input.strides[0])];
    }
  }};
  first_of_view.reads_views = true;
  first_of_view.efficiency = 2;
  only(first_of_view, 100'003, 100'003);
  register_kernel(machine_code_kernel(word_to_store()));
  return true;
}();

Tensor stored(Tensor x) {
  eval({x}).wait();
  return x;
}

Tensor acosh_of_ones(std::int64_t length) { return acosh(stored(ones({length}, f32, Device::cpu()))); }

TEST(RegisteredKernels, TheCheapestThatAcceptsWinsAndTiesGoToTheEarlier) {
  EXPECT_EQ(acosh_of_ones(100'003).to_vector<float>().back(), 1);
  EXPECT_EQ(acosh_of_ones(100'004).to_vector<float>().back(), 2);
  EXPECT_EQ(acosh_of_ones(100'005).to_vector<float>().back(), 2);
}

TEST(RegisteredKernels, OneThatIsSlowerThanGeneratedCodeOrRefusesLeavesTheOpToIt) {
  EXPECT_EQ(acosh_of_ones(100'006).to_vector<float>().back(), 0);
  EXPECT_EQ(acosh_of_ones(7).to_vector<float>().back(), 0);
  EXPECT_THAT(explain(acosh_of_ones(100'006)).text(), HasSubstr("lost: kernels, whose offer of 1 node loses"));
  EXPECT_THAT(explain(acosh_of_ones(7)).text(), HasSubstr("refused: kernels: quick: not my length"));
}

TEST(RegisteredKernels, ExplainSaysWhichWonAndWhyTheOthersDidNot) {
  const ExplainedSegment segment = explain(acosh_of_ones(100'004)).segments.at(0);
  EXPECT_EQ(segment.provider, kKernelProvider);
  EXPECT_GT(segment.score, 0);
  EXPECT_THAT(segment.summary, testing::StartsWith("kernel \"quicker\" of acosh"));
  for (const char* reason : {"not as_quick: not my length", "not quick: it takes", "not absent: it is not available"}) {
    EXPECT_THAT(segment.summary, HasSubstr(reason));
  }
}

TEST(RegisteredKernels, OneThatReadsViewsGetsStridesInPlaceOfACopy) {
  const Tensor y = atanh(flip(slice(stored(arange(200'006, f32, Device::cpu())), 0, 0, 200'006, 2)));
  EXPECT_EQ(explain(y).segments.size(), 1);
  const std::vector<float> values = y.to_vector<float>();
  EXPECT_THAT((std::vector{values[0], values[1], values.back()}), ElementsAre(200'004, 200'002, 0));
}

#ifdef __x86_64__
[[noreturn]] void exit_with_stored_word(bool plan_is_cached) {
  const CustomOp op = custom_op({.name = "stored_word", .shape_rule = like_first});
  const int word = op({tensor(std::vector{0}, {1}, Device::cpu())})[0].item<int>();
  std::exit(plan_is_cached && stats().plans_restored != 1 ? 0 : word);
}

TEST(RegisteredKernels, ALaterProcessRunsChangedCodeThoughItsPlanIsFromTheCache) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("SINTER_TEST_WORD", "41", 1);
  EXPECT_EXIT(exit_with_stored_word(false), testing::ExitedWithCode(41), "");
  setenv("SINTER_TEST_WORD", "42", 1);
  EXPECT_EXIT(exit_with_stored_word(true), testing::ExitedWithCode(42), "");
  setenv("SINTER_TEST_WORD", "41", 1);
  EXPECT_EXIT(exit_with_stored_word(true), testing::ExitedWithCode(41), "");
}
#endif

// The status is the number of the kernel that ran, and 10 more if the plan was not from the cache.
[[noreturn]] void exit_with_winner() {
  const Tensor y = acosh_of_ones(100'003);
  const auto built = stats().plans_built;
  const auto winner = static_cast<int>(y.to_vector<float>()[0]);
  std::exit(winner + (stats().plans_built > built ? 10 : 0));
}

TEST(RegisteredKernels, ACachedPlanLastsUntilAKernelThatItLackedIsThere) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto ran = [](int winner) { return [=](int status) { return WEXITSTATUS(status) % 10 == winner; }; };
  EXPECT_EXIT(exit_with_winner(), ran(1), "");
  EXPECT_EXIT(exit_with_winner(), testing::ExitedWithCode(1), "");
  setenv("SINTER_TEST_INSTALLED", "1", 1);
  EXPECT_EXIT(exit_with_winner(), testing::ExitedWithCode(15), "");
  unsetenv("SINTER_TEST_INSTALLED");
}

std::vector<std::string> names_of(const KernelList& kernels) {
  std::vector<std::string> names;
  for (const auto& kernel : kernels) names.push_back(kernel->name);
  return names;
}

TEST(KernelRegistry, IsListedAndLookedUpByOpBackendAndDTypes) {
  ASSERT_TRUE(kRegistered);
  EXPECT_THAT(names_of(find_kernels("acosh")), ElementsAre("quick", "quicker", "as_quick", "slow", "absent"));
  EXPECT_THAT(find_kernels("acosh", "cuda"), IsEmpty());
  EXPECT_THAT(find_kernels("acosh", "cpu", std::vector{f64}), IsEmpty());
  EXPECT_THAT(names_of(find_kernels("matmul", "cuda", std::vector{bf16, bf16})), ElementsAre("cublaslt"));
  EXPECT_THAT(names_of(registered_kernels()), testing::IsSupersetOf({"cublaslt", "by_hand"}));
}

TEST(KernelRegistry, RefusesWhatIsIncompleteDuplicateOrOfAnotherVersion) {
  KernelRegistry registry;
  const auto adding = [&](const std::function<void(Kernel&)>& change) {
    Kernel kernel = constant_kernel("exp", "mine", 0, 1);
    change(kernel);
    return [&registry, kernel] { registry.add(kernel); };
  };
  EXPECT_THAT(adding([](Kernel& k) { ++k.interface_version; }), throws(ErrorCode::kVersionMismatch, "version 2"));
  EXPECT_THAT(adding([](Kernel& k) { k.name = ""; }), throws(ErrorCode::kInvalidArgument, "needs a name"));
  EXPECT_THAT(adding([](Kernel& k) { k.code = HostCode{}; }), throws(ErrorCode::kInvalidArgument, "no code"));
  EXPECT_THAT(adding([](Kernel& k) { k.op = "add"; }), throws(ErrorCode::kInvalidArgument, "a dtype for each input"));
  EXPECT_THAT(adding([](Kernel& k) { k.efficiency = 0; }), throws(ErrorCode::kInvalidArgument, "efficiency"));
  EXPECT_THAT(adding([](Kernel& k) { k.backend = "cuda"; }), throws(ErrorCode::kInvalidArgument, "a host function"));
  EXPECT_THAT(adding([](Kernel& k) { k.backend = "cuda:0"; }), throws(ErrorCode::kInvalidArgument, "a backend's name"));
  adding([](Kernel&) {})();
  adding([](Kernel& k) { k.dtypes = {f64}; })();
  EXPECT_THAT(adding([](Kernel&) {}), throws(ErrorCode::kDuplicateKernel, "exp(f32) on cpu"));

  const Bytes before = registry.identity();
  registry.remove("mine");
  EXPECT_THAT(registry.all(), IsEmpty());
  EXPECT_NE(registry.identity(), before);
}

TEST(KernelRegistry, RefusesABinaryThatItsBackendCouldNotLaunch) {
  const auto adding = [](std::string_view ptx, const char* backend = "cuda") {
    Kernel kernel = machine_code_kernel(0);
    kernel.backend = backend;
    const ByteView code = std::as_bytes(std::span(ptx));
    std::get<DeviceCode>(kernel.code).binary.code.assign(code.begin(), code.end());
    return [kernel] { KernelRegistry().add(kernel); };
  };
  EXPECT_NO_THROW(
      adding(".entry entry2(.param .u64 a, .param .u64 b) {}\n"
             ".entry\tentry( // .param\n .param .align 8 .b8 a[16] /* .param */) { .param .b32 c; }")());
  EXPECT_THAT(adding(".visible .entry entry(\r\n.param .u64 a, // )\r\n.param.u32 b) {}"),
              throws(ErrorCode::kInvalidArgument, "several parameters"));
  EXPECT_THAT(adding("// .entry entry()\n.entry _Z5entry4Args(.param .u64 a) {} /* .entry entry"),
              throws(ErrorCode::kInvalidArgument, "no entry"));
  EXPECT_THAT(adding(".target\tsm_80", "cpu"), throws(ErrorCode::kInvalidArgument, "for a GPU"));

  // A header, and an entry point whose name is "entr" and then the rest.
  const auto spirv = [](std::initializer_list<std::uint32_t> rest) {
    std::vector<std::uint32_t> words = {0x07230203, 0x10500, 0, 9, 0, 0x5000f, 5, 1, 0x72746e65};
    words.insert(words.end(), rest);
    return std::string(reinterpret_cast<const char*>(words.data()), 4 * words.size());
  };
  EXPECT_NO_THROW(adding(spirv({'y'}), "vulkan")());
  EXPECT_THAT(adding(spirv({'y'}), "cpu"), throws(ErrorCode::kInvalidArgument, "for a GPU"));
  EXPECT_THAT(adding(spirv({0}), "vulkan"), throws(ErrorCode::kInvalidArgument, "no entry"));
  EXPECT_THAT(adding(spirv({}), "vulkan"), throws(ErrorCode::kInvalidArgument, "cut short"));
  EXPECT_THAT(adding(spirv({'y', 0x40047, 2, 34, 0}), "vulkan"), throws(ErrorCode::kInvalidArgument, "descriptor"));
  EXPECT_THAT(adding(".target sm_80", "vulkan"), throws(ErrorCode::kInvalidArgument, "not SPIR-V"));
}

struct LaterProvider final : Provider {
  LaterProvider() : Provider(kProviderInterfaceVersion + 1) {}
  [[nodiscard]] std::string name() const override { throw std::logic_error("its methods may be anywhere"); }
  [[nodiscard]] std::uint32_t revision() const override { return 1; }
  [[nodiscard]] std::unique_ptr<Fuser> make_fuser(const DeviceProperties& /*device*/) const override { return nullptr; }
  [[nodiscard]] std::unique_ptr<Operation> restore(ByteView /*state*/) const override { return nullptr; }
};

TEST(KernelRegistry, IsSealedWithTheProvidersWhoseVersionIsCheckedToo) {
  ProviderRegistry providers;
  EXPECT_THAT([&] { providers.add(std::make_shared<LaterProvider>()); },
              throws(ErrorCode::kVersionMismatch,
                     "version " + std::to_string(kProviderInterfaceVersion + 1) + " of the provider interface"));
  EXPECT_THAT([&] { providers.remove(kKernelProvider); }, throws(ErrorCode::kInvalidArgument, "reserved"));
  floats({1});
  EXPECT_THAT([] { register_kernel(constant_kernel("exp", "late", 0, 1)); },
              throws(ErrorCode::kServiceRunning, "start of the program"));
  EXPECT_THAT([] { remove_kernels("cublaslt"); }, throws(ErrorCode::kServiceRunning));
}

}  // namespace
}  // namespace sinter::test
