#include "codegen/schedules/row_copy.h"

#include "codegen/storage.h"

namespace sinter::codegen {

RowCopy::RowCopy(CudaBuilder& gpu, const Frame& frame, int first_byte)
    : gpu_(gpu),
      kernel_(frame.kernel()),
      loads_(copied_loads(kernel_)),
      first_byte_(first_byte),
      load_bytes_(kernel_.threads.copied * kernel_.threads.threads() * kCopiedBytes) {}

Val RowCopy::slot(std::size_t load, const Val& turn) const {
  return (((turn * kernel_.threads.threads()) + gpu_.thread()) * kCopiedBytes) + (first_byte_ + (load * load_bytes_));
}

void RowCopy::start(Point& point, const Val& turn) const {
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    gpu_.copy_async(slot(i, turn), GpuBuilder::address(point.source_of(loads_[i])), gpu_.constant(Type::kBool, 1));
  }
}

void RowCopy::finish() const {
  gpu_.commit_copies();
  gpu_.wait_for_copies(0);
}

void RowCopy::supply(Point& point, const Val& turn) const {
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    define_load(kernel_, point, loads_[i], gpu_.load_shared(slot(i, turn), Type::kU32, kCopiedBytes / 4));
  }
}

void define_load(const KernelDescription& kernel, Point& point, ExprId load, const Val& words) {
  const DType dtype = kernel.exprs[load].dtype;
  point.define(load, from_bits(GpuBuilder::unpack_words(words, item_size(dtype), point.lanes()), dtype));
}

}  // namespace sinter::codegen
