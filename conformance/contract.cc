// What every backend must do, whatever it declares: properties, memory and queues.
#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <random>
#include <thread>
#include <utility>

#include "conformance/allocation.h"
#include "conformance/check.h"
#include "tensor/library_hooks.h"

namespace sinter::conformance {
namespace {

// Large enough that an asynchronous copy is still under way when the call that starts it returns.
constexpr std::int64_t kLargeBytes = std::int64_t{4} << 20;

Bytes noise(std::int64_t count, unsigned seed) {
  std::vector<std::uint64_t> words(count / 8 + 1);
  std::ranges::generate(words, std::mt19937_64(seed));
  const ByteView bytes = std::as_bytes(std::span(words)).first(count);
  return {bytes.begin(), bytes.end()};
}

void check_properties(Backend& backend) {
  const DeviceProperties& device = backend.properties();
  require(!device.name.empty(), "the device has no name");
  for (const auto& [name, rate] : {std::pair{"bytes_per_second", device.bytes_per_second},
                                   {"flops_per_second", device.flops_per_second},
                                   {"matrix_flops_per_second", device.matrix_flops_per_second},
                                   {"transfer_bytes_per_second", device.transfer_bytes_per_second}}) {
    require(std::isfinite(rate) && rate > 0, name, " is ", rate, ", and must be positive");
  }
  require(std::isfinite(device.launch_seconds) && device.launch_seconds >= 0, "launch_seconds is ",
          device.launch_seconds);
  require(device.compute_units > 0, "compute_units is ", device.compute_units, ", and must be positive");
  require(device.target.subgroup_size > 0 && device.max_workgroup_size >= device.target.subgroup_size,
          "a workgroup of ", device.max_workgroup_size, " cannot hold a subgroup of ", device.target.subgroup_size);
}

void check_allocation(Backend& backend) {
  constexpr std::int64_t kMoreThanAnyDeviceHas = std::int64_t{1} << 56;
  if (const std::optional<Address> granted = backend.allocate(kMoreThanAnyDeviceHas)) {
    backend.free(*granted);
    require(false, "it claims to have allocated 2^56 bytes");
  }
  std::deque<Allocation> all;
  for (const std::int64_t bytes : std::to_array<std::int64_t>({1, 255, 256, 257, 4099, kLargeBytes, 3})) {
    require(all.emplace_back(backend, bytes).at().value % kBufferAlignment == 0, "an allocation of ", bytes,
            " bytes does not start at a multiple of ", kBufferAlignment);
  }
  const std::unique_ptr<Queue> queue = backend.make_queue();
  for (const Allocation& each : all) queue->upload(each.at(), noise(each.bytes(), each.bytes()));
  for (const Allocation& each : all) {
    require(download(*queue, each.at(), each.bytes()) == noise(each.bytes(), each.bytes()), "an allocation of ",
            each.bytes(), " bytes does not keep what was uploaded to it");
  }
}

void check_copies(Backend& backend) {
  constexpr std::int64_t kBytes = 5000;
  const Allocation buffer(backend, kBytes);
  const std::unique_ptr<Queue> queue = backend.make_queue();
  Bytes expected = noise(kBytes, 0);
  queue->upload(buffer.at(), expected);
  for (const auto& [offset, count] : {std::pair{3, 5}, {0, 1}, {256, 512}, {255, 4097}, {kBytes - 1, 1}}) {
    Bytes piece = noise(count, offset + 1);
    queue->upload(buffer.at(offset), piece);
    std::ranges::copy(piece, expected.begin() + offset);
    std::ranges::fill(piece, std::byte{0});  // The source may be reused at once.
    require(download(*queue, buffer.at(), kBytes) == expected, "after an upload of ", count, " bytes at offset ",
            offset, ", the buffer holds something else");
    require(std::ranges::equal(download(*queue, buffer.at(offset), count), std::span(expected).subspan(offset, count)),
            "a download of ", count, " bytes at offset ", offset, " gives something else");
  }
}

void check_queues(Backend& backend) {
  const Allocation buffer(backend, kLargeBytes);
  std::array queues = {backend.make_queue(), backend.make_queue()};
  for (unsigned turn = 0; turn < 4; ++turn) {
    Queue& writer = *queues[turn % 2];
    Queue& reader = *queues[1 - turn % 2];
    const Bytes written = noise(kLargeBytes, turn);
    writer.upload(buffer.at(), written);
    const std::shared_ptr<const Fence> fence = writer.signal();
    require(fence != nullptr, "signal gives no fence");
    reader.wait_for(fence);
    require(download(reader, buffer.at(), kLargeBytes) == written,
            "a queue that has waited for another's fence does not see what that one wrote");
    fence->wait();
    require(fence->reached(), "a fence is not reached after waiting for it");
  }
  const std::shared_ptr<const Fence> last = queues[0]->signal();
  queues[0] = nullptr;
  require(last->reached(), "a fence is not reached after its queue has been destroyed");
  last->wait();
}

// The calling thread reads what each of several others wrote at the same time, on queues of their own.
void check_threads(Backend& backend) {
  constexpr unsigned kThreads = 4;
  constexpr unsigned kRounds = 8;
  constexpr std::int64_t kBytes = 70'001;
  struct Worker {
    std::optional<Allocation> buffer;
    std::unique_ptr<Queue> queue;
    std::shared_ptr<const Fence> fence;
    std::string failure;
  };
  std::array<Worker, kThreads> workers;
  const auto work = [&](Worker& worker, unsigned number) {
    worker.queue = backend.make_queue();
    for (unsigned round = 0; round < kRounds; ++round) {
      if (worker.fence != nullptr) worker.fence->wait();
      worker.queue->upload(worker.buffer.emplace(backend, kBytes).at(), noise(kBytes, number + round));
      worker.fence = worker.queue->signal();
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (unsigned i = 0; i < kThreads; ++i) {
      threads.emplace_back([&, i] { workers[i].failure = failure_of([&] { work(workers[i], i); }); });
    }
  }
  const std::unique_ptr<Queue> reader = backend.make_queue();
  for (unsigned i = 0; i < kThreads; ++i) {
    require(workers[i].failure.empty(), workers[i].failure);
    reader->wait_for(workers[i].fence);
    require(download(*reader, workers[i].buffer->at(), kBytes) == noise(kBytes, i + kRounds - 1),
            "one thread does not see what another wrote before its fence");
  }
}

void check_host_calls(Backend& backend) {
  std::vector<int> calls;
  const std::unique_ptr<Queue> queue = backend.make_queue();
  try {
    queue->call_on_host([&] { calls.push_back(1); });
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kUnsupported) return;
    throw;
  }
  queue->call_on_host([&] { calls.push_back(2); });
  queue->signal()->wait();
  require(calls == std::vector{1, 2}, "two host calls have not run once each, and in order, by the next fence");

  const auto fail = [] { throw Error(ErrorCode::kProviderFailed, "a host call has failed"); };
  require(failure_of([&] { queue->call_on_host(fail); }).empty(),
          "the failure of a host call is thrown at once, and not by the next fence");
  const std::shared_ptr<const Fence> fence = queue->signal();
  const auto wait = [&] { return failure_of([&] { fence->wait(); }); };
  const std::string first = wait();
  require(!first.empty() && wait() == first, "the next fence does not throw the failure of a host call on every wait");
  require(failure_of([&] { queue->signal()->wait(); }).empty(), "the failure of a host call reaches a later fence too");
}

// Other processes change the figures at any time, so only bounds can be checked.
void check_memory_report(Backend& backend) {
  const Allocation held(backend, kLargeBytes);
  backend.make_queue()->upload(held.at(), noise(kLargeBytes, 0));  // Some systems count only pages that are written.
  const std::optional<MemoryUsage> usage = backend.memory_usage();
  if (!usage) return;
  require(usage->free_bytes >= 0, "it reports ", usage->free_bytes, " bytes free");
  require(usage->used_bytes >= kLargeBytes, "it reports ", usage->used_bytes, " bytes used while ", kLargeBytes,
          " are allocated");
  require(usage->free_bytes > 0 || !failure_of([&] { const Allocation more(backend, kLargeBytes); }).empty(),
          "it reports no free memory, yet allocates ", kLargeBytes, " bytes; report nothing if it is not known");
}

}  // namespace

void check_contract(Report& report) {
  Backend& backend = hooks::backend_of(report.device);
  const auto add = [&](const char* name, void (*check)(Backend&)) { run_check(report, name, [&] { check(backend); }); };
  add("properties", check_properties);
  add("allocation", check_allocation);
  add("copies", check_copies);
  add("queues", check_queues);
  add("threads", check_threads);
  add("host calls", check_host_calls);
  add("memory report", check_memory_report);
}

}  // namespace sinter::conformance
