// Saved programs in other processes: without the compiler or a cache, under other providers, and after a kill.
#include <csignal>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "ir/binary.h"
#include "sinter/sinter.h"
#include "tests/io/scratch_folder.h"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::StartsWith;

auto is_error(ErrorCode code, const std::string& text) {
  return AllOf(StartsWith(absl::StrCat("error ", static_cast<int>(code), ": ")), HasSubstr(text));
}

class ProgramProcessesTest : public ScratchFolder {
 protected:
  // Paths reach the shell in variables, so it reads no character of theirs as syntax.
  ProgramProcessesTest() : ScratchFolder("f.sinter") {
    const fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
    setenv("CLIENT", (programs / "program_client").c_str(), 1);
    setenv("FOLDER", folder.c_str(), 1);
    deploy(programs);
  }

  // What program_client.cc prints, followed by its status unless that is 0.
  static std::string run(const std::string& action, const std::string& settings = "") {
    return output_of(absl::StrCat("exec \"$CLIENT\" ", action, " \"$FOLDER/f.sinter\" ", settings));
  }

  // The same where the only one of Sinter's libraries is libsinter, and the cache is off.
  static std::string run_deployed(const std::string& settings = "") {
    return output_of(
        "SINTER_CACHE_DIR= LD_LIBRARY_PATH=\"$DEPLOYED_LIBRARIES\" exec \"$FOLDER/bin/program_client\" "
        "run \"$FOLDER/f.sinter\" " +
        settings);
  }

  std::uintmax_t deployed_bytes = 0;

 private:
  void deploy(const fs::path& programs) {
    fs::create_directory(folder / "bin");
    fs::create_directory(folder / "lib");
    fs::copy_file(programs / "program_client", folder / "bin/program_client");
    for (const fs::path& library : fs::directory_iterator(programs / "../lib")) {
      const std::string name = library.filename();
      if (name == codegen_library_name()) continue;
      fs::create_symlink(library, folder / "lib" / name);
      if (name.starts_with("libsinter") && !fs::is_symlink(library)) deployed_bytes += fs::file_size(library);
    }
    std::string search = folder / "lib";
    const char* given = std::getenv("LD_LIBRARY_PATH");
    for (const auto entry : absl::StrSplit(given != nullptr ? given : "", ':', absl::SkipEmpty())) {
      if (!fs::exists(fs::path(std::string(entry)) / codegen_library_name())) absl::StrAppend(&search, ":", entry);
    }
    setenv("DEPLOYED_LIBRARIES", search.c_str(), 1);
  }

  static std::string output_of(const std::string& command) {
    FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): see the constructor.
    if (pipe == nullptr) return "no process";
    std::string output;
    for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
    const int status = pclose(pipe);
    return WIFSIGNALED(status) ? absl::StrCat(output, "signal ", WTERMSIG(status))
           : status == 0       ? output
                               : absl::StrCat(output, " status=", status);
  }
};

TEST_F(ProgramProcessesTest, AResNetGivesTheSameBitsWithOnlyLibsinter) {
  const std::string expected = run("save-resnet");
  ASSERT_THAT(expected, MatchesRegex("sum=[1-9][0-9.]*"));
  EXPECT_EQ(run_deployed(), expected);
#if defined(NDEBUG) && !defined(SINTER_SANITIZED)  // Otherwise it has debug information.
  EXPECT_THAT(deployed_bytes, AllOf(testing::Gt(0), testing::Le(10'000'000)));
#endif
}

TEST_F(ProgramProcessesTest, AnOutputIsReadAsAnotherDTypeWithOnlyLibsinter) {
  ASSERT_EQ(run("save-half"), "saved");
  EXPECT_THAT(run_deployed(), MatchesRegex("sum=15( planned)?"));
}

TEST_F(ProgramProcessesTest, OtherProvidersTheirOrderAndTheThreadsDoNotMatter) {
  ASSERT_EQ(run("save-abs", "mine=1 threads=2"), "saved");
  EXPECT_EQ(run_deployed("other=1 mine=1 elementwise=0 threads=1"), "mine restores; mine restores; sum=10");
}

TEST_F(ProgramProcessesTest, AMissingProviderIsNamedEvenWhereTheCompilerIsPresent) {
  ASSERT_EQ(run("save-abs", "mine=1"), "saved");
  EXPECT_THAT(run("run"), is_error(ErrorCode::kMissingProvider, "\"mine\", which is missing; register it first"));
  ASSERT_EQ(run("save-matmul"), "saved");
  EXPECT_THAT(run("run", "matmul=0 reduce=0"), is_error(ErrorCode::kMissingProvider, "register it first"));
}

TEST_F(ProgramProcessesTest, AnotherRevisionIsRecompiledOrElseAnError) {
  const std::string reason = "it was saved with revision 1 of the provider \"mine\", and this is 2";
  ASSERT_EQ(run("save-abs", "mine=1"), "saved");
  EXPECT_THAT(run("run", "mine=2"), HasSubstr("sum=10 recompiled, since " + reason));
  EXPECT_THAT(run_deployed("mine=2"), is_error(ErrorCode::kCompilerUnavailable, reason));
}

TEST_F(ProgramProcessesTest, AnotherDeviceIsRecompiledOrElseAnError) {
  if (default_device() == Device::cpu()) GTEST_SKIP() << "The runs on the other backends cover it";
  ASSERT_EQ(run("save-matmul"), "saved");
  const std::string device = to_string(default_device());
  const std::string reason = "whose backend is cpu, not " + backend_name(default_device().kind);
  setenv("SINTER_DEVICE", "cpu", 1);
  EXPECT_THAT(run("run"), AllOf(StartsWith("sum=30 recompiled"), HasSubstr(reason)));
  EXPECT_THAT(run_deployed(), is_error(ErrorCode::kCompilerUnavailable, reason));
  setenv("SINTER_DEVICE", device.c_str(), 1);
}

TEST_F(ProgramProcessesTest, ARegisteredKernelRunsItsPresentCode) {
  ASSERT_EQ(run("save-scale", "scale=2"), "saved");
  if (default_device() == Device::cpu()) {
    EXPECT_EQ(run_deployed("scale=3"), "sum=30");
    EXPECT_THAT(run("run"),
                AllOf(is_error(ErrorCode::kMissingProvider, "\"by_hand\""), HasSubstr("register it first")));
  } else {
    EXPECT_THAT(run("run", "scale=3"), StartsWith("sum=30 recompiled, since it is routed across devices"));
    EXPECT_THAT(run("run"), is_error(ErrorCode::kMissingProvider, "\"scale\", which is missing; register it first"));
  }
}

TEST_F(ProgramProcessesTest, AFunctionThatNeedsAnOptionalKernelIsPlannedOnLoading) {
  ASSERT_EQ(run("save-scale", "optional_scale=2"), "saved");
  EXPECT_THAT(run("run", "optional_scale=3"), AllOf(StartsWith("sum=30 recompiled"), HasSubstr("optional kernel")));
}

TEST_F(ProgramProcessesTest, ARegisteredBinaryComesFromTheRegistryAndNotFromTheFile) {
  if (!properties(default_device()).target.architecture.starts_with("x86-64")) GTEST_SKIP() << "The code is for x86-64";
  ASSERT_EQ(run("save-scale", "fill=2"), "saved");
  EXPECT_EQ(run_deployed("fill=3"), "sum=12");
}

TEST_F(ProgramProcessesTest, ASaveThatIsKilledLeavesTheEarlierFile) {
  ASSERT_EQ(run("save-matmul"), "saved");
  const std::string earlier = contents();
  EXPECT_EQ(run("save-large", "killed_after=2000000"), absl::StrCat("signal ", SIGKILL));
  EXPECT_EQ(contents(), earlier);
  EXPECT_EQ(run_deployed(), "sum=30");
}

}  // namespace
}  // namespace sinter::test
