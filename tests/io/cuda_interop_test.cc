// A CUDA program with a context, streams and memory of its own, which it hands to Sinter.
#include "sinter/cuda_interop.h"

#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "sinter/sinter.h"
#include "tests/runtime/throws.h"

namespace sinter {
namespace {

using namespace std::chrono_literals;
using test::throws;

void* driver = nullptr;
CUctx_st* context = nullptr;

// Calls the driver by name. Each argument must be as wide as its parameter.
template <typename... Arguments>
int try_cu(const char* name, Arguments... arguments) {
  void* const function = dlsym(driver, name);
  if (function == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

template <typename... Arguments>
void cu(const char* name, Arguments... arguments) {
  if (const int status = try_cu(name, arguments...))
    throw std::runtime_error(name + (" gave " + std::to_string(status)));
}

// It becomes the thread's current one.
CUctx_st* make_context() {
  int device = 0;
  cu("cuDeviceGet", &device, 0);
  CUctx_st* made = nullptr;
  cu("cuCtxCreate_v2", &made, 0U, device);
  return made;
}

CUctx_st* current_context() {
  CUctx_st* current = nullptr;
  cu("cuCtxGetCurrent", &current);
  return current;
}

// It is non-blocking, so that nothing is ordered by way of the default stream.
struct OwnStream {
  OwnStream() { cu("cuStreamCreate", &handle, 1U); }
  ~OwnStream() { try_cu("cuStreamDestroy_v2", handle); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;

  CUstream_st* handle = nullptr;
};

constexpr std::int64_t kCount = 1 << 18;
constexpr std::size_t kBytes = kCount * sizeof(float);

// `kCount` floats on the device.
struct OwnMemory {
  explicit OwnMemory(const std::vector<float>& values = std::vector<float>(kCount, -1)) {
    cu("cuMemAlloc_v2", &address, kBytes);
    cu("cuMemcpyHtoD_v2", address, values.data(), kBytes);
    cu("cuCtxSynchronize");
  }
  ~OwnMemory() {
    try_cu("cuCtxSynchronize");
    try_cu("cuMemFree_v2", address);
  }
  OwnMemory(const OwnMemory&) = delete;
  OwnMemory& operator=(const OwnMemory&) = delete;

  [[nodiscard]] void* at(std::size_t byte = 0) const { return cuda_pointer(address + byte); }
  [[nodiscard]] Tensor borrowed(Release release = {}) const {
    return borrow(at(), kBytes, {kCount}, f32, Device::cuda(), std::move(release));
  }
  void copy_from(const OwnMemory& source, CUstream_st* stream) const {
    cu("cuMemcpyDtoDAsync_v2", address, source.address, kBytes, stream);
  }
  // It waits for no stream but the default one.
  [[nodiscard]] std::vector<float> read() const {
    std::vector<float> values(kCount);
    cu("cuMemcpyDtoH_v2", values.data(), address, kBytes);
    return values;
  }

  std::uint64_t address = 0;
};

// `first`, `first + step` and so on.
std::vector<float> ramp(float first = 0, float step = 1) {
  std::vector<float> values(kCount);
  for (std::int64_t i = 0; i < kCount; ++i) values[i] = first + step * static_cast<float>(i);
  return values;
}

// Holds a stream back until it is opened. It gives way by itself in the end, so a fault cannot hang the test.
class Gate {
 public:
  Gate(CUstream_st* stream, bool closed) : stream_(stream), open_(!closed) {
    void (*const block)(void*) = [](void* self) {
      const auto deadline = std::chrono::steady_clock::now() + 5s;
      while (!static_cast<Gate*>(self)->open_ && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(1ms);
      }
    };
    cu("cuLaunchHostFunc", stream, block, static_cast<void*>(this));
  }
  ~Gate() {
    std::this_thread::sleep_for(50ms);  // Time for work that is wrongly free to run.
    open_ = true;
    EXPECT_EQ(try_cu("cuStreamSynchronize", stream_), 0);
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

 private:
  CUstream_st* stream_;
  std::atomic<bool> open_;
};

// The driver may wait for the whole device when it loads a kernel or allocates, so a rehearsal with open gates comes
// first.
void rehearse_and_run(const std::function<void(bool closed)>& scenario) {
  for (const bool closed : {false, true}) {
    SCOPED_TRACE(closed ? "with the gate closed" : "in the rehearsal");
    scenario(closed);
    synchronize();
  }
}

TEST(CudaInterop, WorksInTheAdoptedContextAndLeavesItCurrent) {
  EXPECT_EQ(adopt_cuda_context(context), Device::cuda());
  const LentMemory lent = lend(tensor(ramp(), {kCount}, Device::cuda()) + 1);
  EXPECT_EQ(current_context(), context);
  CUctx_st* owner = nullptr;
  cu("cuPointerGetAttribute", &owner, 1, lent.memory.data);  // CU_POINTER_ATTRIBUTE_CONTEXT.
  EXPECT_EQ(owner, context);
  std::vector<float> values(kCount);
  cu("cuMemcpyDtoH_v2", values.data(), lent.memory.data, kBytes);
  EXPECT_EQ(values, ramp(1));
}

TEST(CudaInterop, WorkInAScopeTakesItsTurnOnTheCallersStream) {
  rehearse_and_run([](bool closed) {
    const OwnMemory source(ramp());
    const OwnMemory input;
    const OwnMemory output;
    const OwnMemory snapshot;
    const OwnStream stream;
    int releases = 0;
    {
      const Gate gate(stream.handle, closed);
      input.copy_from(source, stream.handle);
      const CudaStreamScope scope(Device::cuda(), stream.handle);
      Tensor y = input.borrowed([&] { ++releases; }) * 2 + 1;
      const Event event = eval_into(std::move(y), output.at(), kBytes);
      snapshot.copy_from(output, stream.handle);
      if (closed) {
        EXPECT_FALSE(event.done());
        EXPECT_EQ(releases, 0);
      }
    }
    EXPECT_EQ(snapshot.read(), ramp(1, 2));
    EXPECT_EQ(input.read(), ramp());
    synchronize();
    EXPECT_EQ(releases, 1);
  });
}

TEST(CudaInterop, OrderIsKeptFromScopeToScopeAndAfterTheirStreamsAreGone) {
  rehearse_and_run([](bool closed) {
    const OwnMemory source(ramp());
    const OwnMemory input;
    const OwnStream first;
    Tensor x;
    {
      const Gate gate(first.handle, closed);
      input.copy_from(source, first.handle);
      {
        const CudaStreamScope outer(Device::cuda(), first.handle);
        x = input.borrowed() + 1;
        eval(x);
        const OwnStream second;
        const CudaStreamScope inner(Device::cuda(), second.handle);
        x = std::move(x) * 2;
        eval(x);
      }
      x = std::move(x) - 5;
      eval(x);
    }
    EXPECT_EQ(x.to_vector<float>(), ramp(-3, 2));
  });
}

TEST(CudaInterop, WithoutAScopeReadsAndWritesFollowTheDefaultStream) {
  rehearse_and_run([](bool closed) {
    const OwnMemory source(ramp());
    const OwnMemory input;
    Tensor y;
    {
      const Gate gate(nullptr, closed);
      input.copy_from(source, nullptr);
      y = input.borrowed() + 1;
      eval(y);
    }
    EXPECT_EQ(y.to_vector<float>(), ramp(1));

    const OwnMemory output;
    Event written;
    {
      const Gate gate(nullptr, closed);
      output.copy_from(source, nullptr);
      written = eval_into(y * 2, output.at(), kBytes);
    }
    written.wait();
    EXPECT_EQ(output.read(), ramp(2, 2));
  });
}

TEST(CudaInterop, TakesMemoryAtAnyElementAndWritesNothingAround) {
  constexpr int kLength = 1001;
  const OwnMemory input(ramp());
  for (const int from : {0, 1, 2, 4}) {
    for (const int to : {0, 3, 4}) {
      const OwnMemory output;
      const Tensor x = borrow({.data = input.at(from * sizeof(float)), .shape = {kLength}, .device = Device::cuda()});
      eval_into(x + 1, output.at(to * sizeof(float)), kLength * sizeof(float)).wait();
      std::vector<float> expected(kCount, -1);
      std::iota(&expected[to], &expected[to + kLength], static_cast<float>(from + 1));
      EXPECT_EQ(output.read(), expected) << "from " << from << " to " << to;
    }
  }
}

// Tensor cores load 16 bytes at a time. The sums are of small integers, and so exact.
TEST(CudaInterop, MultipliesMatricesThatStartAtAnyElement) {
  const Tensor own = astype(reshape(remainder(arange(64 * 64, i64, Device::cuda()), 5), {64, 64}), f16);
  const std::size_t bytes = own.size() * item_size(f16);
  eval(own);
  const std::vector<float> expected = matmul(own, own).to_vector<float>();
  for (const int offset : {16, 2}) {
    const OwnMemory memory;
    eval_into(own, memory.at(offset), bytes).wait();
    const Tensor x = borrow(memory.at(offset), bytes, own.shape(), f16, Device::cuda());
    EXPECT_EQ(matmul(x, x).to_vector<float>(), expected) << offset;
  }
}

TEST(CudaInterop, AResultMayOverwriteItsInput) {
  const OwnMemory memory(ramp());
  eval_into(flip(memory.borrowed()) + 1, memory.at(), kBytes).wait();
  EXPECT_EQ(memory.read(), ramp(kCount, -1));

  const Tensor head = borrow({.data = memory.at(), .shape = {kCount - 1}, .device = Device::cuda()});
  eval_into(head, memory.at(sizeof(float)), kBytes - sizeof(float)).wait();
  std::vector<float> shifted = ramp(kCount + 1, -1);
  shifted[0] = kCount;
  EXPECT_EQ(memory.read(), shifted);
}

TEST(CudaInterop, RefusesMemoryThatKernelsCouldNotReach) {
  std::vector<float> host(kCount);
  EXPECT_THAT([&] { borrow(host.data(), kBytes, {kCount}, f32, Device::cuda()); },
              throws(ErrorCode::kInvalidArgument, "not in CUDA memory"));
  EXPECT_THAT([&] { eval_into(ones({kCount}, f32, Device::cuda()), host.data(), kBytes); },
              throws(ErrorCode::kInvalidArgument, "not in CUDA memory"));
  const OwnMemory memory;
  EXPECT_THAT([&] { borrow({.data = memory.at(), .shape = {16 * kCount}, .device = Device::cuda()}); },
              throws(ErrorCode::kShapeMismatch, "allocation ends"));
}

TEST(CudaInterop, RefusesAnotherContextAndWhatBelongsToIt) {
  EXPECT_THAT([] { adopt_cuda_context(nullptr); }, throws(ErrorCode::kInvalidArgument, "null"));
  CUctx_st* const other = make_context();
  {
    const OwnStream stream;
    const OwnMemory memory;
    EXPECT_THAT([&] { adopt_cuda_context(other); }, throws(ErrorCode::kServiceRunning, "too late"));
    EXPECT_THAT([&] { CudaStreamScope(Device::cuda(), stream.handle); },
                throws(ErrorCode::kDeviceMismatch, "another CUDA context"));
    EXPECT_THAT([&] { return memory.borrowed(); }, throws(ErrorCode::kDeviceMismatch, "another CUDA context"));
    EXPECT_EQ(current_context(), other);
  }
  cu("cuCtxDestroy_v2", other);
  EXPECT_EQ(current_context(), context);
}

TEST(CudaInterop, RefusesAStreamThatIsBeingCaptured) {
  const OwnStream stream;
  EXPECT_THAT([&] { CudaStreamScope(Device::cpu(), stream.handle); },
              throws(ErrorCode::kInvalidArgument, "not a CUDA device"));
  cu("cuStreamBeginCapture_v2", stream.handle, 2);  // CU_STREAM_CAPTURE_MODE_RELAXED.
  EXPECT_THAT([&] { CudaStreamScope(Device::cuda(), stream.handle); }, throws(ErrorCode::kUnsupported, "captured"));
  void* graph = nullptr;
  cu("cuStreamEndCapture", stream.handle, &graph);
  cu("cuGraphDestroy", graph);
}

// Whether there is a device that Sinter can use.
bool start_cuda() try {
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr || try_cu("cuInit", 0U) != 0) return false;
  context = make_context();
  adopt_cuda_context(context);
  return true;
} catch (const Error& error) {
  if (error.code() != ErrorCode::kDeviceUnavailable) throw;
  return false;
}

}  // namespace
}  // namespace sinter

// The other tests' main function opens the device, after which no context can be adopted.
int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  if (!sinter::start_cuda()) {
    std::cout << "There is no CUDA device\n";
    return kSkipped;
  }
  const int result = RUN_ALL_TESTS();
  // A tidy program ends like this, and Sinter must not touch the context at exit.
  sinter::synchronize();
  sinter::cu("cuCtxDestroy_v2", sinter::context);
  return result;
}
