// Lays an object file's code and constants out in one block. Its references are all relative to the program counter,
// so the block runs wherever it is mapped, and libsinter needs no linker to load it.
#include <cstdint>
#include <vector>

#include "codegen/targets/llvm_backend.h"
#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/Object/ObjectFile.h"
#include "sinter/error.h"

namespace sinter::codegen {
namespace {

// AArch64 finds constants by their page, so offsets in the block must keep their place in a page.
constexpr std::uint64_t kPageBytes = 4096;
// RuntimeDyld asks for more than a section's size, to leave room for stubs.
constexpr std::uint64_t kGrowthFactor = 4;

class Block final : public llvm::RuntimeDyld::MemoryManager, public llvm::LegacyJITSymbolResolver {
 public:
  explicit Block(std::size_t object_bytes)
      : storage_((kGrowthFactor * object_bytes) + (2 * kPageBytes)),
        start_(storage_.data() + llvm::offsetToAlignedAddr(storage_.data(), llvm::Align(kPageBytes))) {}

  [[nodiscard]] ByteView bytes() const { return std::as_bytes(std::span(start_, used_)); }
  [[nodiscard]] const std::string& problem() const { return problem_; }

  std::uint8_t* allocateCodeSection(std::uintptr_t size, unsigned alignment, unsigned /*id*/,
                                    llvm::StringRef /*name*/) override {
    return allocate(size, alignment);
  }
  std::uint8_t* allocateDataSection(std::uintptr_t size, unsigned alignment, unsigned /*id*/, llvm::StringRef name,
                                    bool read_only) override {
    if (!read_only) problem_ = "it has the writable section " + name.str();
    return allocate(size, alignment);
  }
  void registerEHFrames(std::uint8_t* /*address*/, std::uint64_t /*loaded*/, std::size_t /*size*/) override {}
  void deregisterEHFrames() override {}
  bool finalizeMemory(std::string* /*error*/) override { return false; }

  llvm::JITSymbol findSymbolInLogicalDylib(const std::string& /*name*/) override { return nullptr; }
  llvm::JITSymbol findSymbol(const std::string& name) override {
    problem_ = "it refers to " + name;
    return {reinterpret_cast<std::uintptr_t>(start_), {}};  // RuntimeDyld would end the process on a null address.
  }

 private:
  std::uint8_t* allocate(std::size_t size, unsigned alignment) {
    const std::size_t offset = llvm::alignTo(used_, std::max(alignment, 1U));
    used_ = offset + size;
    return used_ + kPageBytes <= storage_.size() ? start_ + offset : nullptr;
  }

  std::vector<std::uint8_t> storage_;
  std::uint8_t* start_;
  std::size_t used_ = 0;
  std::string problem_;
};

[[noreturn]] void fail(const std::string& reason) {
  throw Error(ErrorCode::kInternal, "a CPU kernel cannot be linked: " + reason);
}

}  // namespace

void link_in_place(ByteView object, KernelBinary& binary) {
  const llvm::StringRef contents(reinterpret_cast<const char*>(object.data()), object.size());
  auto file = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(contents, binary.name));
  if (!file) fail(llvm::toString(file.takeError()));

  Block block(object.size());
  llvm::RuntimeDyld linker(block, block);
  linker.loadObject(**file);
  if (!linker.hasError()) linker.resolveRelocations();
  if (linker.hasError()) fail(linker.getErrorString().str());
  if (!block.problem().empty()) fail(block.problem());

  const auto* entry = static_cast<const std::byte*>(linker.getSymbolLocalAddress(binary.name));
  binary.entry_offset = static_cast<std::uint32_t>(entry - block.bytes().data());
  binary.code.assign(block.bytes().begin(), block.bytes().end());
}

}  // namespace sinter::codegen
