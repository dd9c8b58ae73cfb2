// The argument block is 32-bit words: two for `out`, two for `in`, the count, the number of the last word, and the
// offset of the last word of shared memory.
#include "tests/runtime/step_kernel.h"

#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "spirv-tools/libspirv.hpp"

// The linker marks the ends of a section with these names.
extern "C" const std::byte __start_sinter_step[], __stop_sinter_step[];  // NOLINT

namespace sinter {
namespace {

struct Head {
  std::uint32_t* out;
  const std::uint32_t* in;
  std::uint32_t count;
  std::uint32_t last_word;
  std::uint32_t shared_offset;
};

/// It calls nothing and reads no constant, so its bytes run anywhere.
__attribute__((section("sinter_step"), used, retain, no_stack_protector,
               no_sanitize("address", "thread", "undefined"))) void
step_on_cpu(const void* arguments, std::uint32_t workgroup, void* scratch) {
  const auto* head = static_cast<const Head*>(arguments);
  auto* shared = reinterpret_cast<volatile std::uint32_t*>(static_cast<std::byte*>(scratch) + head->shared_offset);
  *shared = head->in[workgroup];
  head->out[workgroup] = 3 * *shared + static_cast<const std::uint32_t*>(arguments)[head->last_word];
}

constexpr const char* kPtx = R"(
.version 7.0
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 dynamic_shared[];
.visible .entry step(.param .align 8 .b8 block[$BYTES]) {
  .reg .pred %other;
  .reg .b32 %thread, %group, %value, %addend, %offset, %shared;
  .reg .b64 %out, %in;
  mov.u32 %thread, %tid.x;
  setp.ne.u32 %other, %thread, 0;
  @%other ret;
  mov.u32 %group, %ctaid.x;
  ld.param.u64 %out, [block];
  ld.param.u64 %in, [block+8];
  ld.param.u32 %offset, [block+24];
  ld.param.u32 %addend, [block+$LAST];
  mad.wide.u32 %out, %group, 4, %out;
  mad.wide.u32 %in, %group, 4, %in;
  mov.u32 %shared, dynamic_shared;
  add.u32 %shared, %shared, %offset;
  ld.global.u32 %value, [%in];
  st.volatile.shared.u32 [%shared], %value;
  ld.volatile.shared.u32 %value, [%shared];
  mad.lo.u32 %value, %value, 3, %addend;
  st.global.u32 [%out], %value;
  ret;
})";

constexpr const char* kSpirv = R"(
OpCapability Shader
OpCapability Int64
OpCapability PhysicalStorageBufferAddresses
OpMemoryModel PhysicalStorageBuffer64 GLSL450
OpEntryPoint GLCompute %main "step" %push %group_id %group_counts %thread_id
OpExecutionMode %main LocalSize $THREADS 1 1
OpDecorate %group_id BuiltIn WorkgroupId
OpDecorate %group_counts BuiltIn NumWorkgroups
OpDecorate %thread_id BuiltIn LocalInvocationIndex
OpDecorate %Block Block
OpMemberDecorate %Block 0 Offset 0
OpMemberDecorate %Block 1 Offset 8
OpMemberDecorate %Block 2 Offset 16
OpMemberDecorate %Block 3 Offset $LAST
OpDecorate %Pointer Block
OpMemberDecorate %Pointer 0 Offset 0
%void = OpTypeVoid
%bool = OpTypeBool
%u32 = OpTypeInt 32 0
%u64 = OpTypeInt 64 0
%u32x3 = OpTypeVector %u32 3
%Main = OpTypeFunction %void
%Block = OpTypeStruct %u64 %u64 %u32 %u32
%Pointer = OpTypeStruct %u64
%push_ptr = OpTypePointer PushConstant $PUSHED
%block_ptr = OpTypePointer PhysicalStorageBuffer %Block
%word_ptr = OpTypePointer PhysicalStorageBuffer %u32
%input_ptr = OpTypePointer Input %u32
%input3_ptr = OpTypePointer Input %u32x3
%zero = OpConstant %u32 0
%three = OpConstant %u32 3
%four = OpConstant %u64 4
%push = OpVariable %push_ptr PushConstant
%group_id = OpVariable %input3_ptr Input
%group_counts = OpVariable %input3_ptr Input
%thread_id = OpVariable %input_ptr Input
%main = OpFunction %void None %Main
%entry = OpLabel
$LOAD_BLOCK
%out = OpCompositeExtract %u64 %block 0
%in = OpCompositeExtract %u64 %block 1
%count = OpCompositeExtract %u32 %block 2
%addend = OpCompositeExtract %u32 %block 3
%id = OpLoad %u32x3 %group_id
%counts = OpLoad %u32x3 %group_counts
%x = OpCompositeExtract %u32 %id 0
%y = OpCompositeExtract %u32 %id 1
%nx = OpCompositeExtract %u32 %counts 0
%row = OpIMul %u32 %nx %y
%group = OpIAdd %u32 %x %row
%thread = OpLoad %u32 %thread_id
%first = OpIEqual %bool %thread %zero
%inside = OpULessThan %bool %group %count
%active = OpLogicalAnd %bool %first %inside
OpSelectionMerge %end None
OpBranchConditional %active %body %end
%body = OpLabel
%wide_group = OpUConvert %u64 %group
%offset = OpIMul %u64 %wide_group %four
%in_address = OpIAdd %u64 %in %offset
%out_address = OpIAdd %u64 %out %offset
%in_word = OpConvertUToPtr %word_ptr %in_address
%out_word = OpConvertUToPtr %word_ptr %out_address
%value = OpLoad %u32 %in_word Aligned 4
%tripled = OpIMul %u32 %value %three
%result = OpIAdd %u32 %tripled %addend
OpStore %out_word %result Aligned 4
OpBranch %end
%end = OpLabel
OpReturn
OpFunctionEnd)";

constexpr const char* kLoadPushedBlock = "%block = OpLoad %Block %push";
constexpr const char* kLoadBlockFromMemory = R"(
%pointer = OpLoad %Pointer %push
%block_address = OpCompositeExtract %u64 %pointer 0
%block_in_memory = OpConvertUToPtr %block_ptr %block_address
%block = OpLoad %Block %block_in_memory Aligned 16)";

Bytes bytes_of(const auto& sequence) {
  const ByteView view = std::as_bytes(std::span(sequence));
  return {view.begin(), view.end()};
}

Bytes code_for(const Target& target, int block_bytes) {
  if (target.kind == DeviceKind::kCpu) return {&__start_sinter_step[0], &__stop_sinter_step[0]};
  const bool pushed = block_bytes <= target.inline_argument_bytes;
  const std::string text = absl::StrReplaceAll(target.kind == DeviceKind::kCuda ? kPtx : kSpirv,
                                               {{"$BYTES", absl::StrCat(block_bytes)},
                                                {"$LAST", absl::StrCat(block_bytes - sizeof(std::uint32_t))},
                                                {"$THREADS", absl::StrCat(target.subgroup_size)},
                                                {"$PUSHED", pushed ? "%Block" : "%Pointer"},
                                                {"$LOAD_BLOCK", pushed ? kLoadPushedBlock : kLoadBlockFromMemory}});
  if (target.kind == DeviceKind::kCuda) return bytes_of(text);
  std::vector<std::uint32_t> words;
  if (!spvtools::SpirvTools(SPV_ENV_VULKAN_1_2).Assemble(text, &words)) throw std::logic_error("bad SPIR-V text");
  return bytes_of(words);
}

}  // namespace

StepKernel::StepKernel(Backend& backend, int block_bytes)
    : block_bytes_(block_bytes), shared_bytes_(backend.properties().max_shared_bytes) {
  const Target& target = backend.properties().target;
  kernel_ = backend.load(backend.finalize({.name = "step",
                                           .code = code_for(target, block_bytes),
                                           .workgroup_size = static_cast<std::uint32_t>(target.subgroup_size),
                                           .shared_bytes = target.kind == DeviceKind::kVulkan ? 0 : shared_bytes_}));
}

void StepKernel::launch(Queue& queue, Address out, Address in, std::uint32_t count, std::uint32_t addend) const {
  LaunchList one;
  add_to(one, out, in, count, addend);
  queue.launch(*kernel_, count, one[0].arguments);
}

void StepKernel::add_to(LaunchList& launches, Address out, Address in, std::uint32_t count,
                        std::uint32_t addend) const {
  std::vector<std::uint32_t> block(block_bytes_ / sizeof(std::uint32_t));
  const Head head{.out = out.as<std::uint32_t>(),
                  .in = in.as<std::uint32_t>(),
                  .count = count,
                  .last_word = static_cast<std::uint32_t>(block.size() - 1),
                  .shared_offset = static_cast<std::uint32_t>(shared_bytes_ - sizeof(std::uint32_t))};
  std::memcpy(block.data(), &head, sizeof(head));
  block.back() = addend;
  launches.add(*kernel_, count, std::as_bytes(std::span(block)));
}

}  // namespace sinter
