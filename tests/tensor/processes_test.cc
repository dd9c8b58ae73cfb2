// What shows only between processes or at the end of one: the disk cache, the environment, and exit.
#include <cstdio>
#include <fstream>
#include <future>

#include "gmock/gmock.h"
#include "ir/binary.h"
#include "sinter/disk_cache.h"
#include "tests/runtime/scoped_settings.h"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kCold = "result=23 compiled=1 built=1 restored=0 compiler=1";
constexpr const char* kWarm = "result=23 compiled=0 built=0 restored=1 compiler=0";

class ProcessesTest : public testing::Test {
 protected:
  // Paths reach the shell in variables, so it reads no character of theirs as syntax.
  ProcessesTest() {
    setenv("CLIENT", (programs_ / "service_client").c_str(), 1);
    setenv("FOLDER", folder_.path().c_str(), 1);
  }

  // What client.cc prints, followed by its status unless that is 0.
  static std::string run(const std::string& action, const std::string& variables = "") {
    const std::string command = "SINTER_CACHE_DIR=\"$FOLDER\" " + variables + " \"$CLIENT\" " + action;
    FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): see the constructor.
    if (pipe == nullptr) return "no process";
    std::string output;
    for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
    const int status = pclose(pipe);
    return status == 0 ? output : output + " status=" + std::to_string(status);
  }

  // The variables under which a process finds, for each of these libraries, a file that is none.
  [[nodiscard]] std::string without(std::initializer_list<std::string> libraries) const {
    fs::create_directory(folder_.path() / "lib");
    for (const std::string& name : libraries) std::ofstream(folder_.path() / "lib" / name) << "not a library";
    return "LD_LIBRARY_PATH=\"$FOLDER/lib:$LD_LIBRARY_PATH\"";
  }

  // Not the build tree's path, so that the test runs wherever scripts/pack takes it.
  const fs::path programs_ = fs::read_symlink("/proc/self/exe").parent_path();
  ScopedCacheDir folder_;
};

/// For what is the same on every device, or would also hit a driver's own files.
class CpuProcessesTest : public ProcessesTest {
 protected:
  void SetUp() override {
    if (default_device() != Device::cpu()) GTEST_SKIP() << "the CPU's run covers it";
  }
};

TEST_F(ProcessesTest, ASecondProcessRestoresThePlanAndDoesNotLoadTheCompiler) {
  EXPECT_EQ(run("compute"), kCold);
  EXPECT_EQ(run("compute"), kWarm);
}

TEST_F(ProcessesTest, ABudgetInTheEnvironmentTunesACachedPlanOnce) {
  EXPECT_EQ(run("compute"), kCold);
  EXPECT_THAT(run("compute", "SINTER_TUNE_SECONDS=600"), testing::MatchesRegex("result=23 .* built=1 restored=0 .*"));
  EXPECT_EQ(run("compute", "SINTER_TUNE_SECONDS=600"), kWarm);
  EXPECT_EQ(run("compute"), kWarm);
  EXPECT_THAT(run("compute", "SINTER_TUNE_SECONDS=soon"), StartsWith("SINTER_TUNE_SECONDS=soon: it must be a number"));
}

TEST_F(ProcessesTest, ARestoredPlanRepacksItsWeightsOnce) {
  EXPECT_EQ(run("convolve"), "6 8 16 21 in 2, 6 8 16 21 in 1, restored=0");
  EXPECT_EQ(run("convolve"), "6 8 16 21 in 2, 6 8 16 21 in 1, restored=1");
}

TEST_F(ProcessesTest, APlanIsNotUsedUnderOtherProviders) {
  EXPECT_EQ(run("compute"), kCold);
  EXPECT_THAT(run("compute-without-matmul"), testing::MatchesRegex("result=23 .* built=1 restored=0 .*"));
  EXPECT_EQ(run("compute"), kWarm);
}

TEST_F(ProcessesTest, FourProcessesShareAFolderWhoseEntriesAreThenDamaged) {
  std::vector<std::future<std::string>> outputs(4);
  for (auto& output : outputs) output = std::async(std::launch::async, [] { return run("compute"); });
  for (auto& output : outputs) EXPECT_THAT(output.get(), testing::MatchesRegex("result=23 .* compiler=[01]"));
  EXPECT_EQ(run("compute"), kWarm);

  for (const double scale : {0.5, 0.0, 1.5}) {
    for (const fs::path& file : folder_.files()) {
      fs::resize_file(file, static_cast<std::uintmax_t>(static_cast<double>(fs::file_size(file)) * scale));
    }
    EXPECT_EQ(run("compute"), kCold) << scale;
  }
  EXPECT_EQ(run("compute"), kWarm);
}

TEST_F(CpuProcessesTest, FourProcessesThatEvictEachOthersEntriesGetRightResults) {
  std::vector<std::future<std::string>> outputs(4);
  for (auto& output : outputs) output = std::async(std::launch::async, [] { return run("churn"); });
  for (auto& output : outputs) EXPECT_EQ(output.get(), "right");
  const DiskCacheUsage usage = disk_cache_usage();
  EXPECT_EQ(std::ssize(folder_.files()), usage.plans + usage.kernels);
  EXPECT_LE(usage.bytes, (32 + (3 * 8)) << 10);  // The largest entry takes 8 KiB.
}

TEST_F(CpuProcessesTest, AFullFolderCostsOnlyCompilesAndKeepsItsEntries) {
  for (const std::string fault : {"full", "small-files"}) {
    clear_disk_cache();
    EXPECT_EQ(run("compute " + fault), kCold);
    EXPECT_THAT(folder_.files(), testing::IsEmpty()) << fault;
    EXPECT_EQ(run("compute"), kCold);
    EXPECT_THAT(run("convolve " + fault), testing::EndsWith("6 8 16 21 in 1, restored=0"));
    EXPECT_EQ(run("compute " + fault), kWarm);
  }
}

TEST_F(CpuProcessesTest, AReadOnlyFolderIsStillRead) {
  EXPECT_EQ(run("compute"), kCold);
  const std::size_t files = folder_.files().size();
  fs::permissions(folder_.path(), fs::perms::owner_write, fs::perm_options::remove);
  EXPECT_EQ(run("compute read-only"), kWarm);
  EXPECT_EQ(run("convolve read-only"), "6 8 16 21 in 2, 6 8 16 21 in 1, restored=0");
  EXPECT_EQ(run("compute read-only", "SINTER_CACHE_DIR=\"$FOLDER/new\""), kCold);
  EXPECT_EQ(folder_.files().size(), files);
  fs::permissions(folder_.path(), fs::perms::owner_all);
}

TEST_F(CpuProcessesTest, WhatKilledProcessesLeaveIsNotReadAndStaysWithinTheLimit) {
  for (int i = 0; i < 7; ++i) {
    EXPECT_THAT(run("compute-in-a-small-cache killed", "exec env"), testing::EndsWith(" status=9"));
    EXPECT_THAT(folder_.files().size(), testing::AllOf(testing::Ge(1), testing::Le(4)));  // Of 4 KiB each.
  }
  EXPECT_EQ(run("compute"), kCold);
  EXPECT_EQ(run("compute"), kWarm);
  clear_disk_cache();
  EXPECT_THAT(folder_.files(), testing::IsEmpty());
}

TEST_F(CpuProcessesTest, WithoutDriversTheCpuIsChosenAndAskingForAGpuSaysWhatIsMissing) {
  const std::string bare = without({"libcuda.so.1", "libvulkan.so.1", "libvulkan.so"});
  EXPECT_EQ(run("list-devices", bare + " SINTER_DEVICE="), std::string("cpu ") + kCold);
  EXPECT_THAT(run("compute", bare + " SINTER_DEVICE=cuda"),
              StartsWith("SINTER_DEVICE=cuda: cannot open cuda:0: NVIDIA's driver cannot be loaded"));
  EXPECT_EQ(run("compute", bare + " SINTER_DEVICE=vulkan"),
            "SINTER_DEVICE=vulkan: cannot open vulkan:0: the Vulkan loader, libvulkan.so.1, cannot be loaded");
}

TEST_F(CpuProcessesTest, AVulkanLoaderThatHasNoDriverIsPassedOver) {
  const std::string bare =
      without({"libcuda.so.1"}) + " VK_ICD_FILENAMES=\"$FOLDER/none\" VK_DRIVER_FILES=\"$FOLDER/none\"";
  EXPECT_EQ(run("list-devices", bare + " SINTER_DEVICE="), std::string("cpu ") + kCold);
  EXPECT_THAT(run("compute", bare + " SINTER_DEVICE=vulkan"), StartsWith("SINTER_DEVICE=vulkan: cannot open vulkan:0"));
}

TEST_F(ProcessesTest, PlansAndKernelsAreKeptApart) {
  const auto remove_all = [&](const char* extension) {
    for (const fs::path& file : folder_.files()) {
      if (file.extension() == extension) fs::remove(file);
    }
  };
  EXPECT_EQ(run("compute"), kCold);
  remove_all(".plan");
  EXPECT_EQ(run("compute"), "result=23 compiled=0 built=1 restored=0 compiler=0");
  remove_all(".kernel");
  EXPECT_EQ(run("compute"), "result=23 compiled=1 built=0 restored=1 compiler=1");
}

TEST_F(ProcessesTest, WithoutTheCompilerOnlySavedKernelsRun) {
  // The copy of libsinter is found first, and has a file beside it that is not the compiler.
  const fs::path library = programs_ / "../lib" / SINTER_TEST_LIBRARY;
  const std::string without_compiler = without({codegen_library_name()});
  fs::copy_file(library, folder_.path() / "lib" / library.filename());

  EXPECT_THAT(run("compute", without_compiler), HasSubstr(codegen_library_name() + " cannot be loaded"));
  EXPECT_EQ(run("compute"), kCold);
  EXPECT_EQ(run("compute", without_compiler), kWarm);
  const std::string abridged_by_the_host = run("print", without_compiler);
  EXPECT_EQ(abridged_by_the_host, run("print"));
}

TEST_F(ProcessesTest, ABadDeviceInTheEnvironmentIsNamed) {
  EXPECT_THAT(run("compute", "SINTER_DEVICE=gpu"), StartsWith("SINTER_DEVICE=gpu: 'gpu' is not a device"));
  EXPECT_THAT(run("compute", "SINTER_DEVICE=cuda:99"), StartsWith("SINTER_DEVICE=cuda:99: cannot open cuda:99"));
}

TEST_F(ProcessesTest, TheFirstOpSealsTheRegistry) {
  EXPECT_THAT(run("register-late"), HasSubstr("start of the program"));
}

TEST_F(CpuProcessesTest, AForkedChildGetsAnErrorAndItsParentGoesOn) {
  EXPECT_THAT(run("fork"), testing::MatchesRegex("this process was forked .* exec a new programresult=23 .*"));
}

TEST_F(ProcessesTest, AProcessMayExitWithWorkPendingOnSeveralThreads) { EXPECT_EQ(run("leave-work"), "left"); }

TEST_F(ProcessesTest, AStaticDestructorCanCompileOnTheCpuAndGetsAnErrorElsewhere) {
  const bool on_cpu = default_device() == Device::cpu();
  EXPECT_THAT(run("read-after-main"), testing::MatchesRegex(on_cpu ? "1" : ".*the process is exiting.* shut down"));
}

}  // namespace
}  // namespace sinter::test
