// What shows only between processes or at the end of one: the disk cache, the environment, and exit.
#include <cstdio>
#include <fstream>
#include <future>

#include "gmock/gmock.h"
#include "ir/binary.h"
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
    setenv("CLIENT", SINTER_TEST_CLIENT, 1);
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

  ScopedCacheDir folder_;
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
  const fs::path library = SINTER_TEST_LIBRARY;
  fs::create_directory(folder_.path() / "lib");
  fs::copy_file(library, folder_.path() / "lib" / library.filename());
  std::ofstream(folder_.path() / "lib" / kCodegenLibraryName) << "not a library";
  const std::string without_compiler = "LD_LIBRARY_PATH=\"$FOLDER/lib:$LD_LIBRARY_PATH\"";

  EXPECT_THAT(run("compute", without_compiler), HasSubstr("libsinter_codegen.so cannot be loaded"));
  EXPECT_EQ(run("compute"), kCold);
  EXPECT_EQ(run("compute", without_compiler), kWarm);
}

TEST_F(ProcessesTest, ABadDeviceInTheEnvironmentIsNamed) {
  EXPECT_THAT(run("compute", "SINTER_DEVICE=gpu"), StartsWith("SINTER_DEVICE=gpu: 'gpu' is not a device"));
  EXPECT_THAT(run("compute", "SINTER_DEVICE=cuda:99"), StartsWith("SINTER_DEVICE=cuda:99: cannot open cuda:99"));
}

TEST_F(ProcessesTest, TheFirstOpSealsTheRegistry) {
  EXPECT_THAT(run("register-late"), HasSubstr("start of the program"));
}

TEST_F(ProcessesTest, AProcessMayExitWithWorkPendingOnSeveralThreads) { EXPECT_EQ(run("leave-work"), "left"); }

TEST_F(ProcessesTest, AStaticDestructorCanCompileOnTheCpuAndGetsAnErrorElsewhere) {
  const bool on_cpu = default_device() == Device::cpu();
  EXPECT_THAT(run("read-after-main"), testing::MatchesRegex(on_cpu ? "1" : ".*the process is exiting.* shut down"));
}

}  // namespace
}  // namespace sinter::test
