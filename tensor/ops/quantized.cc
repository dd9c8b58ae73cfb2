// Quantized tensors: their blocks on the way to and from a device, and the ops that read them.
#include "sinter/quantized.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_format.h"
#include "sinter/compile.h"
#include "sinter/eval.h"
#include "sinter/nn.h"
#include "tensor/ops/quantized_parts.h"

namespace sinter {
namespace {

const BlockFormat& known_format(const Call& call, QuantFormat format) {
  const auto number = static_cast<int>(format);
  const BlockFormat* found = find_block_format(number);
  if (found == nullptr) call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("no format has the number %d", number));
  return *found;
}

// `for_each_tensor` lets a program put anything in the place of the planes.
Panels panels_of(const Call& call, const QuantizedTensor& x) {
  if (!x.defined()) call.fail(ErrorCode::kInvalidArgument, "the quantized tensor is undefined");
  const Panels panels(call, x.shape(), x.format());
  const Tensor& words = QuantizedParts::words(x);
  const Tensor& halves = QuantizedParts::halves(x);
  if (!halves.defined() || words.dtype() != u32 || halves.dtype() != f16 || words.shape() != panels.words() ||
      halves.shape() != panels.halves() || words.device() != halves.device()) {
    call.fail(ErrorCode::kInvalidArgument,
              "the tensors inside the quantized tensor were replaced by unlike ones, as by a vmap over it");
  }
  return panels;
}

std::int64_t bytes_in(const Panels& panels) { return panels.rows * panels.blocks * panels.format.bytes(); }

Bytes host_memory(const Call& call, std::int64_t bytes) try { return Bytes(bytes); } catch (const std::bad_alloc&) {
  call.fail(ErrorCode::kOutOfMemory, absl::StrFormat("the host has no room for %d bytes", bytes));
}

// Calls `pair` with the offset of each word (or scale) among GGML's blocks, and with its offset in its plane.
template <typename Item, typename Pair>
void pair_items(const Panels& panels, Pair pair) {
  constexpr std::int64_t kSize = sizeof(Item);
  const BlockFormat& format = panels.format;
  const bool is_word = kSize == sizeof(std::uint32_t);
  const std::int64_t items = is_word ? format.words : format.halves;
  const std::int64_t start = is_word == format.halves_first ? format.bytes() - (items * kSize) : 0;
  for (std::int64_t row = 0; row < panels.rows && panels.blocks > 0; ++row) {
    std::int64_t stored = (row * panels.blocks * format.bytes()) + start;
    std::int64_t placed = (row / panels.height * panels.blocks * items * panels.height) + (row % panels.height);
    for (std::int64_t block = 0; block < panels.blocks; ++block, stored += format.bytes()) {
      for (std::int64_t item = 0; item < items; ++item, placed += panels.height) {
        pair(stored + (item * kSize), placed * kSize);
      }
    }
  }
}

template <typename Item>
Tensor upload_plane(const Call& call, const Panels& panels, ByteView blocks, Shape shape, Device device) {
  Bytes plane = host_memory(call, element_count(shape) * std::int64_t{sizeof(Item)});
  pair_items<Item>(panels, [to = plane.data(), from = blocks.data()](std::int64_t stored, std::int64_t placed) {
    std::memcpy(to + placed, from + stored, sizeof(Item));
  });
  return upload(plane, dtype_of<Item>, std::move(shape), device);
}

template <typename Item>
void download_plane(const Call& call, const Panels& panels, const Tensor& source, Bytes& blocks, Location location) {
  Bytes plane = host_memory(call, source.size() * std::int64_t{sizeof(Item)});
  source.read(source.dtype(), plane, location);
  pair_items<Item>(panels, [to = blocks.data(), from = plane.data()](std::int64_t stored, std::int64_t placed) {
    std::memcpy(to + stored, from + placed, sizeof(Item));
  });
}

Tensor decode(const Recorder& r, const Panels& panels, QuantizedTensor x, DType dtype) {
  std::array planes = {std::move(QuantizedParts::words(x)), std::move(QuantizedParts::halves(x))};
  Tensor padded = record(Op::kDequantize, dtype, {panels.count * panels.height, panels.length}, planes,
                         {static_cast<std::int64_t>(x.format())}, r.origin());
  return r.view(std::move(padded), {x.shape(), contiguous_strides(x.shape())});
}

Tensor decode_for(std::string_view op, QuantizedTensor x, DType dtype, Location location) {
  const Call call(op, location);
  const Panels panels = panels_of(call, x);
  call.check_dtype(dtype, DTypeSet::kFloating);
  const Recorder r = call.primitive(x.device());
  return decode(r, panels, std::move(x), dtype);
}

}  // namespace

Panels::Panels(const Call& call, const Shape& shape, QuantFormat quant_format)
    : format(known_format(call, quant_format)) {
  call.check_shape(shape);
  if (shape.empty() || shape.back() % format.elements != 0) {
    call.fail(ErrorCode::kShapeMismatch, absl::StrFormat("%s needs a last axis that is a multiple of %d, not shape %s",
                                                         std::string(format.name), format.elements, to_string(shape)));
  }
  rows = element_count({shape.begin(), shape.end() - 1});
  length = shape.back();
  blocks = length / format.elements;
  height = std::clamp<std::int64_t>(rows, 1, kPanelRows);
  count = (rows + height - 1) / height;
}

std::int64_t QuantizedTensor::bytes() const { return bytes_in(panels_of(Call("bytes", Location::current()), *this)); }

QuantizedTensor QuantizedTensor::to(Device device, Location location) const {
  panels_of(Call("to", location), *this);
  return QuantizedParts::join(format_, shape_, words_.to(device, location), halves_.to(device, location));
}

std::vector<std::byte> QuantizedTensor::to_blocks(Location location) const {
  const Call call("to_blocks", location);
  const Panels panels = panels_of(call, *this);
  Bytes blocks = host_memory(call, bytes_in(panels));
  download_plane<std::uint32_t>(call, panels, words_, blocks, location);
  download_plane<Float16>(call, panels, halves_, blocks, location);
  return blocks;
}

QuantizedTensor from_blocks(std::span<const std::byte> blocks, Shape shape, QuantFormat format,
                            std::optional<Device> device, Location location) {
  const Call call("from_blocks", location);
  const Panels panels(call, shape, format);
  if (std::cmp_not_equal(blocks.size(), bytes_in(panels))) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("shape %s needs %d bytes of %s, and there are %d", to_string(shape), bytes_in(panels),
                              std::string(name(format)), blocks.size()));
  }
  const Device home = call.primitive(device).device();
  return QuantizedParts::join(format, std::move(shape),
                              upload_plane<std::uint32_t>(call, panels, blocks, panels.words(), home),
                              upload_plane<Float16>(call, panels, blocks, panels.halves(), home));
}

QuantizedTensor quantized_zeros(Shape shape, QuantFormat format, std::optional<Device> device, Location location) {
  const Call call("quantized_zeros", location);
  const Panels panels(call, shape, format);
  const Recorder r = call.primitive(device);
  Tensor words = r.conform(literal(0), u32, panels.words());
  Tensor halves = r.conform(literal(0), f16, panels.halves());
  if (!detail::is_tracing()) eval({words, halves});
  return QuantizedParts::join(format, std::move(shape), std::move(words), std::move(halves));
}

Tensor dequantize(QuantizedTensor x, DType dtype, Location location) {
  return decode_for("dequantize", std::move(x), dtype, location);
}

Tensor linear(Tensor x, QuantizedTensor weight, std::optional<Tensor> bias, Location location) {
  const Call call("linear", location, {&x, tensor_in(bias)});
  const DType dtype = x.dtype();
  call.check_dtype(dtype, DTypeSet::kFloating);
  const Panels panels = panels_of(call, weight);
  if (x.device() != weight.device()) {
    call.fail(ErrorCode::kDeviceMismatch, "the weight is on " + to_string(weight.device()));
  }
  if (x.ndim() == 0 || weight.shape().size() != 2 || x.shape().back() != panels.length) {
    call.fail(ErrorCode::kShapeMismatch,
              "needs an input of shape (..., in) and a weight of shape (out, in), not " + to_string(weight.shape()));
  }
  Shape shape = x.shape();
  shape.back() = panels.rows;
  call.check_shape(shape);
  if (bias && !broadcasts_to(bias->shape(), {panels.rows})) {
    call.fail(ErrorCode::kShapeMismatch, absl::StrFormat("needs a bias of shape (%d)", panels.rows));
  }

  // It offers no named op, whose kernels would need the weight at its full size.
  const Recorder r = call.composition();
  const std::int64_t lines = element_count({shape.begin(), shape.end() - 1});
  const DType inner = is_half(dtype) && lines <= kMostQuantizedLines ? f32 : dtype;
  Tensor product = r.matmul(r.reshape(r.cast(std::move(x), inner), {lines, panels.length}),
                            r.transpose(decode(r, panels, std::move(weight), inner)));
  if (bias) product = r.apply(Op::kAdd, std::move(product), r.cast(std::move(*bias), inner));
  return r.reshape(r.cast(std::move(product), dtype), shape);
}

Tensor embedding(Tensor indices, QuantizedTensor weight, DType dtype, Location location) {
  Tensor table = decode_for("embedding", std::move(weight), dtype, location);
  return embedding(std::move(indices), std::move(table), location);
}

}  // namespace sinter
