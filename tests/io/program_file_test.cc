// Files that are damaged, or that are altered and given new checksums.
#include <set>

#include "absl/strings/str_split.h"
#include "fusers/kernels/sequence.h"
#include "io/program/container.h"
#include "io/program/manifest.h"
#include "plan_generated.h"
#include "runtime/plan_file.h"
#include "sinter/sinter.h"
#include "tensor/code_block.h"
#include "tests/io/scratch_folder.h"
#include "tests/runtime/throws.h"

namespace sinter::test {
namespace {

using manifest::Source;
using testing::ElementsAre;
using testing::HasSubstr;

// A file, taken apart. Its one function has two steps, which pass a value through the arena.
struct Parts {
  [[nodiscard]] manifest::FunctionT& function() const { return *manifest.functions[0]; }
  [[nodiscard]] manifest::NodeT& node(const std::string& op) const {
    return **std::ranges::find(function().graphs[0]->nodes, op, [](const auto& each) { return each->op; });
  }
  SavedKernel& kernel() { return code.devices[0].kernels[0]; }
  DeviceProperties& device() { return code.devices[0].properties; }
  Launch& launch() { return sequence.launches[0]; }

  manifest::ManifestT manifest;
  CodeBlock code;
  Plan plan;
  /// Of the first step.
  KernelSequence sequence;
  Bytes weight;
};

class ProgramFileTest : public ScratchFolder {
 protected:
  ProgramFileTest() : ScratchFolder("f.sinter") {
    const auto f =
        compile([w = tensor({1.F, 2.F})](const Tensor& in) { return concat({fusion_barrier(in * w * 3), in}); });
    save_program(path, f.trace(x));
    whole = contents();
  }

  void alter(const std::function<void(Parts&)>& change) const {
    write(whole);
    ProgramReader reader(path);
    Parts parts{manifest::decode(reader.read_manifest()), decode<CodeBlock>(reader.read_code())};
    parts.weight = reader.read(2 * sizeof(float), "the weight");
    parts.plan =
        restore_plan(parts.code.plans[0].plan, [](auto, auto, ByteView state) { return restore_kernels(state); });
    parts.sequence = decode<KernelSequence>(parts.plan.steps[0].operation->save());

    change(parts);
    parts.plan.steps[0].operation = make_operation(parts.sequence);
    parts.code.plans[0].plan = save_plan(parts.plan);
    rewrite(manifest::encode(parts.manifest), encode(parts.code), parts.weight);
  }

  void rewrite(ByteView manifest, ByteView code, ByteView weight) const {
    ProgramWriter writer(path, manifest, code, std::vector<std::uint64_t>{weight.size()});
    writer.add(weight);
    writer.commit();
  }

  void alter_header(const std::function<void(ProgramHeader&)>& change) const {
    struct {
      ProgramHeader header;
      std::uint64_t checksum = 0;
    } start;
    std::string bytes = whole;
    std::memcpy(&start, bytes.data(), sizeof start);
    change(start.header);
    start.checksum = block_checksum(std::as_bytes(std::span(&start.header, 1)), 0);
    std::memcpy(bytes.data(), &start, sizeof start);
    write(bytes);
  }

  [[nodiscard]] auto loading() const {
    return [this] { load_program(path); };
  }

  // The file is refused before its weight is uploaded.
  void expect_refused(const std::string& cause, const std::function<void(Parts&)>& change) const {
    alter(change);
    reset_peak_bytes();
    const std::int64_t before = stats().peak_bytes;
    EXPECT_THAT(loading(), throws(ErrorCode::kBadFile, cause));
    EXPECT_EQ(stats().peak_bytes, before) << cause;
  }

  // Why it is recompiled, if it is. Either way it must work.
  [[nodiscard]] std::string run_altered(const std::function<void(Parts&)>& change) const {
    alter(change);
    const Program program = load_program(path);
    EXPECT_THAT(program({x})[0].to_vector<float>(), ElementsAre(15, 42, 5, 7));
    return program.why_recompiled();
  }

  const Tensor x = tensor({5.F, 7.F});
  std::string whole;
};

TEST_F(ProgramFileTest, AFileOfAnotherLengthIsRefused) {
  for (std::size_t size = 0; size < whole.size(); size += size < 64 || size + 512 > whole.size() ? 1 : 256) {
    write(whole.substr(0, size));
    ASSERT_THAT(loading(), throws(ErrorCode::kBadFile, "f.sinter': it is truncated")) << size;
  }
  write(whole + '\0');
  EXPECT_THAT(loading(), throws(ErrorCode::kBadFile, "it has been extended"));
  std::filesystem::remove(path);
  EXPECT_THAT(loading(), throws(ErrorCode::kIo, "f.sinter"));
}

TEST_F(ProgramFileTest, AnAlteredByteIsRefused) {
  for (std::size_t i = 0; i < whole.size(); i += i < 64 || i + 128 > whole.size() ? 1 : 61) {
    std::string bytes = whole;
    bytes[i] ^= 4;
    write(bytes);
    ASSERT_THAT(loading(), throws(ErrorCode::kBadFile, i < 8 ? "not a saved program" : "fails its checksum")) << i;
  }
}

TEST_F(ProgramFileTest, TheHeaderIsChecked) {
  alter_header([](ProgramHeader& header) { header.format = kProgramFormat + 1; });
  EXPECT_THAT(loading(), throws(ErrorCode::kVersionMismatch, "it is in format 2, and this release"));
  alter_header([](ProgramHeader& header) { header.format = 0; });
  EXPECT_THAT(loading(), throws(ErrorCode::kBadFile, "no format 0"));
  alter_header([](ProgramHeader& header) { header.manifest_bytes = ~std::uint64_t{0}; });
  EXPECT_THAT(loading(),
              throws(ErrorCode::kBadFile, "manifest has 18446744073709551615 bytes, where the limit is 268435456"));
  alter_header([](ProgramHeader& header) { header.manifest_bytes = header.file_bytes; });
  EXPECT_THAT(loading(), throws(ErrorCode::kBadFile, "ends inside the manifest"));
  alter_header([](ProgramHeader& header) { header.code_bytes = (1 << 30) + 1; });
  EXPECT_THAT(loading(), throws(ErrorCode::kBadFile, "code has 1073741825 bytes, where the limit is"));
}

TEST_F(ProgramFileTest, AFileThatCouldNotBeReadIsNotWritten) {
  const Bytes manifest((256 << 20) + 1);
  EXPECT_THAT([&] { rewrite(manifest, {}, {}); }, throws(ErrorCode::kInvalidArgument, "the limit is 268435456"));
  EXPECT_EQ(contents(), whole);
}

TEST_F(ProgramFileTest, NoByteOfTheManifestCanCauseAnotherError) {
  const Bytes good = ProgramReader(path).read_manifest();
  int refused = 0;
  for (std::size_t i = 0; i < good.size(); ++i) {
    for (const int bit : {0, 3, 7}) {
      Bytes bytes = good;
      bytes[i] ^= std::byte{1} << bit;
      try {
        manifest::decode(bytes);
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), ErrorCode::kBadFile) << error.what();
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, good.size());
}

TEST_F(ProgramFileTest, TheManifestIsChecked) {
  expect_refused("no function", [](Parts& p) { p.manifest.functions.clear(); });
  expect_refused("unknown op \"frobnicate\"", [](Parts& p) { p.node("multiply").op = "frobnicate"; });
  expect_refused("unknown dtype \"f8\"", [](Parts& p) { p.node("multiply").type->dtype = "f8"; });
  expect_refused("too many axes", [](Parts& p) { p.node("multiply").type->shape.assign(100, 1); });
  expect_refused("negative", [](Parts& p) { p.function().inputs[0]->type->shape = {-2}; });
  expect_refused("too large", [](Parts& p) { p.manifest.weights[0]->type->shape = {std::int64_t{1} << 62}; });
  expect_refused("must come before its user", [](Parts& p) { p.node("multiply").operands[0] = 1000; });
  expect_refused("axis is out of range", [](Parts& p) { p.node("concat").attributes = {1}; });
  expect_refused("wrong number of attributes", [](Parts& p) { p.node("input").attributes = {7}; });
  expect_refused("an argument is not there", [](Parts& p) { p.node("input").value = 1; });
  expect_refused("argument is read as another type", [](Parts& p) { p.function().inputs[0]->type->shape = {1}; });
  expect_refused("a weight is not there", [](Parts& p) { p.manifest.weights.clear(); });
  expect_refused("weight is read as another type", [](Parts& p) { p.manifest.weights[0]->type->shape = {1}; });
  expect_refused("add up to", [](Parts& p) { p.weight.resize(4); });
  expect_refused("tensor has no source", [](Parts& p) { p.node("input").source = static_cast<Source>(99); });
  expect_refused("scalar has no source", [](Parts& p) { p.node("scalar").source = Source::Argument; });
  expect_refused("computed has a source", [](Parts& p) { p.node("multiply").source = Source::Weight; });
  expect_refused("an input's device", [](Parts& p) { p.function().inputs[0]->device = 1; });
  expect_refused("a weight's device", [](Parts& p) { p.manifest.weights[0]->device = 1; });
  expect_refused("a graph's device", [](Parts& p) { p.function().graphs[0]->device = 1; });
  expect_refused("output's node is not there", [](Parts& p) { p.function().outputs[0]->graph = 1; });
  expect_refused("output's node is not there", [](Parts& p) { p.function().outputs[0]->value = 1000; });
  expect_refused("not what its node computes", [](Parts& p) { p.function().outputs[0]->type->shape = {8}; });
  expect_refused("more than 256 devices", [](Parts& p) {
    while (p.manifest.devices.size() <= 256) p.manifest.devices.push_back(std::make_unique<manifest::DeviceT>());
  });
  expect_refused("more than 256 graphs", [](Parts& p) {
    while (p.function().graphs.size() <= 256) p.function().graphs.push_back(std::make_unique<manifest::GraphT>());
  });
  expect_refused("a graph has no output", [](Parts& p) { p.function().outputs.clear(); });
}

Bytes bytes_in(const flatbuffers::FlatBufferBuilder& builder) {
  const ByteView bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

// Unpacked, each of these would take the square of its size.
TEST(FlatBuffers, AManifestOrAPlanThatSharesItsPartsIsRefused) {
  const auto manifest_of = [](std::size_t copies) {
    flatbuffers::FlatBufferBuilder builder;
    const manifest::FunctionT empty;
    const std::vector functions(copies, manifest::Function::Pack(builder, &empty));
    const std::vector providers(copies, builder.CreateString(std::string(copies, 'p')));
    const std::vector<flatbuffers::Offset<manifest::Device>> devices;
    const std::vector<flatbuffers::Offset<manifest::Weight>> weights;
    FinishManifestBuffer(builder,
                         manifest::CreateManifestDirect(builder, "", &providers, &devices, &weights, &functions));
    return bytes_in(builder);
  };
  EXPECT_EQ(manifest::decode(manifest_of(1)).functions.size(), 1);
  EXPECT_THAT([&] { manifest::decode(manifest_of(1000)); }, throws(ErrorCode::kBadFile, "not well formed"));

  const auto restored = [](std::size_t copies) {
    flatbuffers::FlatBufferBuilder builder;
    const std::vector<std::uint8_t> bytes(1000);
    const std::vector<saved::Place> places;
    const std::vector<std::uint32_t> slots;
    const std::vector steps(
        copies, saved::CreateStepDirect(builder, "", 0, &bytes, &places, &places, &slots, &slots, 0, &bytes));
    const std::vector<saved::ResultBuffer> results;
    const std::vector<saved::Delivery> deliveries;
    FinishPlanBuffer(builder, saved::CreatePlanDirect(builder, &steps, &results, &deliveries, 0, &slots));
    return restore_plan(bytes_in(builder), [](auto, auto, auto) { return make_operation({}); });
  };
  EXPECT_EQ(restored(1).steps.size(), 1);
  EXPECT_THAT([&] { restored(1000); }, throws(ErrorCode::kBadFile, "not well formed"));
}

TEST_F(ProgramFileTest, ThePlansAreChecked) {
  expect_refused("other devices or graphs", [](Parts& p) { p.code.plans.emplace_back(); });
  expect_refused("reads a place that is not there", [](Parts& p) { p.plan.steps[0].inputs[0].index = 9; });
  expect_refused("not dead", [](Parts& p) { p.plan.steps[0].outputs[0] = {Place::Kind::kInput, 0}; });
  expect_refused("scalar is not there", [](Parts& p) { p.plan.steps[0].scalars[0] = 1; });
  expect_refused("does not fit in a plan's arena", [](Parts& p) { p.plan.arena_bytes = 4; });
  expect_refused("arena is larger", [](Parts& p) { p.plan.arena_bytes = std::int64_t{1} << 40; });
  expect_refused("of another size", [](Parts& p) { p.plan.steps[0].outputs[0] = {Place::Kind::kResult, 0}; });
  expect_refused("of its size", [](Parts& p) { p.plan.results[0].bytes = 4; });
  expect_refused("no step writes", [](Parts& p) { p.plan.results.push_back({.bytes = 4}); });
  expect_refused("not an output", [](Parts& p) { p.plan.deliveries.push_back({0, {Place::Kind::kInput, 0}}); });
  expect_refused("one size for each", [](Parts& p) { p.code.plans[0].steps[0].inputs.clear(); });
}

TEST_F(ProgramFileTest, TheLaunchesAndKernelsAreChecked) {
  expect_refused("a buffer that it does not have", [](Parts& p) { p.launch().buffers[0].index = 9; });
  expect_refused("a scalar that it does not have", [](Parts& p) { p.launch().scalars[0] = 9; });
  expect_refused("buffer is out of range", [](Parts& p) { p.launch().buffers[0] = {Binding::Kind::kScratch, 0}; });
  expect_refused("no workgroups", [](Parts& p) { p.launch().groups = 0; });
  expect_refused("not its kernel's", [](Parts& p) { p.launch().buffers.pop_back(); });
  expect_refused("not its kernel's", [](Parts& p) { p.launch().arguments.resize(512); });
  expect_refused("not one of its launches", [](Parts& p) { p.sequence.copy = 5; });
  expect_refused("lacks a kernel", [](Parts& p) { p.code.devices[0].kernels.pop_back(); });
  expect_refused("entry is outside", [](Parts& p) { p.kernel().finalized.entry_offset = 1 << 30; });
  expect_refused("workgroup is empty, or too large", [](Parts& p) { p.kernel().finalized.workgroup_size = 1 << 20; });
  expect_refused("shared memory", [](Parts& p) { p.kernel().finalized.shared_bytes = 1 << 30; });
}

TEST_F(ProgramFileTest, CodeRunsOnADeviceThatIsAtLeastAsAble) {
  EXPECT_EQ(run_altered([](Parts& p) { p.device().name = "Another model"; }), "");
  EXPECT_EQ(run_altered([](Parts& p) { p.device().max_shared_bytes /= 2; }), "");
  EXPECT_THAT(run_altered([](Parts& p) { p.device().max_shared_bytes *= 2; }), HasSubstr("whose max_shared_bytes is"));
  EXPECT_THAT(run_altered([](Parts& p) { p.device().target.architecture = "z80"; }), HasSubstr(", not z80"));
  EXPECT_THAT(run_altered([](Parts& p) { p.device().target.bf16_matrices = {8, 16, 8}; }), HasSubstr(", not 8x16x8"));

  const auto x86 = [](const char* level, int vector_bytes) {
    return DeviceProperties{.target = {.architecture = level, .vector_bytes = vector_bytes}};
  };
  EXPECT_EQ(device_obstacle(x86("x86-64-v3", 32), x86("x86-64-v4", 64)), "");
  EXPECT_THAT(device_obstacle(x86("x86-64-v4", 64), x86("x86-64-v3", 32)), HasSubstr("is x86-64-v3, not x86-64-v4"));
}

TEST_F(ProgramFileTest, AnotherBuildsCodeIsNotRead) {
  ProgramReader reader(path);
  manifest::ManifestT manifest = manifest::decode(reader.read_manifest());
  reader.read_code();
  manifest.build = "of-another-day";
  rewrite(manifest::encode(manifest), Bytes(99, std::byte{0xff}), reader.read(2 * sizeof(float), "the weight"));
  const Program program = load_program(path);
  EXPECT_THAT(program.why_recompiled(), HasSubstr("saved by build of-another-day of Sinter"));
  EXPECT_THAT(program({x})[0].to_vector<float>(), ElementsAre(15, 42, 5, 7));
}

TEST_F(ProgramFileTest, ABinaryThatTheDriverRefusesIsMadeAgainFromItsSourceOrElseFromTheGraph) {
  if (default_device() == Device::cpu()) GTEST_SKIP() << "The CPU has no driver to refuse anything";
  const auto spoil = [](Parts& p) { std::ranges::fill(p.kernel().finalized.code, std::byte{0}); };
  EXPECT_EQ(run_altered([&](Parts& p) {
              if (p.kernel().generated.code.empty()) p.kernel().generated = p.kernel().finalized;
              spoil(p);
            }),
            "");
  EXPECT_THAT(run_altered([&](Parts& p) {
                p.kernel().generated = {};
                spoil(p);
              }),
              HasSubstr("the driver refuses its code"));
}

// docs/programs.md says how to make the next one.
TEST(ProgramFormat, EveryFormatHasAWholeFileThatLoads) {
  for (std::uint64_t format = 1; format <= kProgramFormat; ++format) {
    const std::filesystem::path file = reference_file("format_" + std::to_string(format) + ".sinter");
    const std::string bytes = contents_of(file);
    ProgramHeader header;
    ASSERT_GT(bytes.size(), sizeof header) << file << " is missing";
    std::memcpy(&header, bytes.data(), sizeof header);
    EXPECT_EQ(header.format, format);
    EXPECT_NO_THROW(load_program(file, {{{"bias", tensor({1.F, -1.F})}}})) << file;
  }
}

TEST(ProgramFormat, TheNamesOfTheFirstFormatAreStillKnown) {
  std::set<std::string> known;
  for (const Op op : kAllOps) known.emplace(info(op).name);
  for (const DType dtype : kAllDTypes) known.emplace(name(dtype));
  const std::vector<std::string> frozen = absl::StrSplit(
      "boolean u8 i8 i16 u32 i32 i64 f16 bf16 f32 f64 input scalar constant iota view concat take cast bitcast "
      "where random_bits negative abs add subtract multiply divide floor_divide remainder pow maximum minimum "
      "copysign equal not_equal less less_equal not and or xor shift_left shift_right floor ceil trunc round sqrt "
      "rsqrt exp expm1 log log1p log2 log10 logaddexp sigmoid erf erfc sin cos tan asin acos atan atan2 hypot sinh "
      "cosh tanh asinh acosh atanh rough_exp rough_sigmoid sum prod max min argmax argmin matmul scan argsort "
      "scatter fusion_barrier call either dequantize rough_erfc",
      ' ');
  EXPECT_THAT(known, testing::IsSupersetOf(frozen));
}

}  // namespace
}  // namespace sinter::test
