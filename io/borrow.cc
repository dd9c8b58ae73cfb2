#include "io/borrow.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/view.h"
#include "runtime/loans.h"
#include "tensor/service.h"

namespace sinter {
namespace {

// No address space is larger, and offsets within it do not overflow as bytes.
constexpr std::int64_t kMaxSpan = std::int64_t{1} << 57;

Address address_of(const void* data) { return {reinterpret_cast<std::uintptr_t>(data)}; }

std::int64_t bytes_of(const Shape& shape, DType dtype) { return element_count(shape) * item_size(dtype); }

// It is checked by name, so that the answer does not depend on whether there is such a device.
void check_device(const Call& call, Device device) {
  if (device.kind == DeviceKind::kCpu || device.kind == DeviceKind::kCuda) return;
  call.fail(ErrorCode::kUnsupported,
            absl::StrCat("a ", device.kind == DeviceKind::kVulkan ? "Vulkan" : backend_name(device.kind),
                         " device's memory cannot be shared; copy the elements with tensor(), read() or "
                         "to(Device::cpu())"));
}

void check_size(const Call& call, std::size_t bytes, const Shape& shape, DType dtype) {
  if (std::cmp_equal(bytes, bytes_of(shape, dtype))) return;
  call.fail(ErrorCode::kShapeMismatch, absl::StrCat(std::string(name(dtype)), " of shape ", to_string(shape), " needs ",
                                                    bytes_of(shape, dtype), " bytes, and the memory has ", bytes));
}

void check_pointer(const Call& call, const void* data, DType dtype) {
  if (data == nullptr) call.fail(ErrorCode::kInvalidArgument, "the address is null");
  if (address_of(data).value % item_size(dtype) == 0) return;
  call.fail(ErrorCode::kInvalidArgument,
            absl::StrCat("the address is not a multiple of ", item_size(dtype), ", the size of one ",
                         std::string(name(dtype)), "; tensor() and read() copy at any address"));
}

void check_reachable(const Call& call, Device device, Address start, std::int64_t bytes) {
  const Backend& backend = DeviceContext::open(device).backend();
  try {
    backend.check_borrowable(start, bytes);
  } catch (const Error& error) {
    call.fail(error.code(), absl::StrCat("on ", to_string(device), ", ", error.what()));
  }
}

// The elements, not none, as a view of the `span` elements from the lowest that it reaches to the highest.
struct Footprint {
  View view;
  std::int64_t span = 1;
};

Footprint footprint_of(const Call& call, const StridedMemory& memory) {
  Footprint footprint{{memory.shape, memory.strides.empty() ? contiguous_strides(memory.shape) : memory.strides}};
  for (std::size_t axis = 0; axis < memory.shape.size(); ++axis) {
    std::int64_t& stride = footprint.view.strides[axis];
    const std::int64_t steps = memory.shape[axis] - 1;
    if (steps == 0) {
      stride = 0;  // Libraries leave any number here.
      continue;
    }
    const std::int64_t most = (kMaxSpan - footprint.span) / steps;
    if (stride > most || stride < -most) {
      call.fail(ErrorCode::kInvalidArgument, absl::StrCat("shape ", to_string(memory.shape), " with strides ",
                                                          to_string(footprint.view.strides), " fits in no memory"));
    }
    footprint.span += steps * std::abs(stride);
    if (stride < 0) footprint.view.offset -= steps * stride;
  }
  return footprint;
}

// The value whose buffer holds `x`'s elements, and where they are in it. Other libraries refuse negative strides.
std::pair<Tensor, View> locate(const Tensor& x) {
  const std::lock_guard lock(lazy_graph_mutex);
  const LazyValue& value = LazyValue::of(x);
  if (value.op == Op::kView && !LazyValue::of(value.operands[0]).pending()) {
    const View view = value.view();
    if (std::ranges::all_of(view.strides, [](std::int64_t stride) { return stride >= 0; }))
      return {value.operands[0], view};
  }
  return {x, {x.shape(), contiguous_strides(x.shape())}};
}

// A capture never lets a plan overwrite a buffer that has an owner outside its graph, such as this.
class Hold {
 public:
  Hold(const Backend& backend, std::shared_ptr<Buffer> buffer) : backend_(&backend), buffer_(std::move(buffer)) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  // A consumer lets go when its handles die, which may be before its kernels have run.
  ~Hold() { backend_->wait_for_borrowers(); }

 private:
  const Backend* backend_;
  std::shared_ptr<Buffer> buffer_;
};

}  // namespace

Tensor borrow(const Call& call, const StridedMemory& memory, Release release) {
  check_device(call, memory.device);
  call.check_shape(memory.shape);
  call.check_dtype(memory.dtype);
  if (!memory.strides.empty() && memory.strides.size() != memory.shape.size()) {
    call.fail(ErrorCode::kShapeMismatch, absl::StrCat("shape ", to_string(memory.shape), " and strides ",
                                                      to_string(memory.strides), " differ in length"));
  }
  const Recorder recorder = call.primitive(memory.device);
  if (element_count(memory.shape) == 0) {
    Tensor empty = recorder.conform(literal(0), memory.dtype, memory.shape);
    if (release) end_loan({}, std::move(release));
    return empty;
  }

  check_pointer(call, memory.data, memory.dtype);
  auto [view, span] = footprint_of(call, memory);
  const int item = item_size(memory.dtype);
  const Address lowest{address_of(memory.data).value - (view.offset * item)};
  check_reachable(call, memory.device, lowest, span * item);

  // The buffer begins at the aligned address below the caller's range. The view never reaches the elements between.
  const std::uint64_t gap = lowest.value % least_alignment(memory.device.kind);
  view.offset += static_cast<std::int64_t>(gap) / item;
  span += static_cast<std::int64_t>(gap) / item;
  const auto buffer = std::make_shared<Buffer>(Address{lowest.value - gap}, span * item);
  Tensor result = recorder.view(wrap(buffer, memory.dtype, {span}, memory.device), view);
  buffer->set_release(std::move(release));  // Last, so that it is not called if anything throws.
  return result;
}

Tensor borrow(const StridedMemory& memory, Release release, Location location) {
  return borrow(Call("borrow", location), memory, std::move(release));
}

Tensor borrow(const void* data, std::size_t bytes, const Shape& shape, DType dtype, Device device, Release release,
              Location location) {
  const Call call("borrow", location);
  call.check_shape(shape);
  call.check_dtype(dtype);
  check_size(call, bytes, shape, dtype);
  return borrow(call, {.data = data, .dtype = dtype, .shape = shape, .device = device}, std::move(release));
}

Event eval_into(Tensor x, void* destination, std::size_t bytes, Location location) {
  const Call call("eval_into", location, {&x});
  check_device(call, x.device());
  check_size(call, bytes, x.shape(), x.dtype());
  if (bytes == 0) return {};
  check_pointer(call, destination, x.dtype());
  const Address start = address_of(destination);
  const auto size = static_cast<std::int64_t>(bytes);
  check_reachable(call, x.device(), start, size);
  Stream& stream = LazyValue::of(x).device.default_stream();
  stream.with_queue([](Queue& queue) { queue.wait_for_lender(); });

  // What is evaluated is a twin of `x` that nobody else can reach, since it may come to live in the destination.
  const View whole{x.shape(), contiguous_strides(x.shape())};
  const DType dtype = x.dtype();
  x = record(Op::kView, dtype, whole.shape, std::span(&x, 1), view_attributes(whole), {.location = location});
  const bool aligned = start.value % least_alignment(x.device().kind) == 0;
  evaluate_into(x, aligned ? std::make_shared<Buffer>(start, size) : nullptr);

  const Storage source = storage_of(x);
  auto state = std::make_shared<Event::State>();
  state->add(source.outcome);
  if (source.buffer->address().value == start.value) return Event(std::move(state));
  const std::lock_guard lock(lazy_graph_mutex);
  state->add(stream.copy(start, size, source));
  return Event(std::move(state));
}

LentMemory lend(const Call& call, const Tensor& x) {
  check_device(call, x.device());
  const auto [stored, view] = locate(x);
  LentMemory lent{{.dtype = x.dtype(), .shape = view.shape, .strides = view.strides, .device = x.device()}};
  if (x.size() == 0) return lent;

  eval(stored).wait();
  std::shared_ptr<Buffer> buffer = storage_of(stored).buffer;
  lent.memory.data = buffer->address().as<const std::byte>() + (view.offset * item_size(x.dtype()));
  lent.hold = std::make_shared<Hold>(LazyValue::of(x).device.backend(), std::move(buffer));
  return lent;
}

LentMemory lend(const Tensor& x, Location location) { return lend(Call("lend", location, {&x}), x); }

}  // namespace sinter
