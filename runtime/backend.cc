// What a backend does unless it overrides it.
#include "runtime/backend.h"

#include <string>

#include "sinter/error.h"

namespace sinter {
namespace {

[[noreturn]] void lack(const char* ability) {
  throw Error(ErrorCode::kUnsupported, std::string("the device's backend cannot ") + ability);
}

}  // namespace

void Queue::wait_for(const std::shared_ptr<const Fence>& fence) {
  try {
    fence->wait();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the failure stays with the values that it has spoilt.
  }
}

void Queue::launch(const LoadedKernel& /*kernel*/, std::uint32_t /*groups*/, ByteView /*arguments*/) {
  lack("launch kernels");
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): an override keeps it.
void Queue::call_on_host(std::function<void()> /*function*/) { lack("run a host call on its memory"); }

void Queue::call_with_stream(const std::function<void(void*)>& /*function*/) { lack("give a library its stream"); }

std::shared_ptr<const Timestamp> Queue::timestamp() { lack("time its work"); }

void Queue::copy(Address /*destination*/, Address /*source*/, std::int64_t /*bytes*/) {
  lack("copy to the caller's memory");
}

std::unique_ptr<LoadedKernel> Backend::load(const KernelBinary& /*binary*/) { lack("load kernels"); }

MappedMemory Backend::allocate_mapped(std::int64_t /*bytes*/) { lack("map memory, which checking indices needs"); }

void Backend::check_borrowable(Address /*start*/, std::int64_t /*bytes*/) const { lack("use the caller's memory"); }

}  // namespace sinter
