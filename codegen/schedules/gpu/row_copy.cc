#include "codegen/schedules/gpu/row_copy.h"

#include <algorithm>
#include <span>

#include "codegen/storage.h"

namespace sinter::codegen {

RowCopy::RowCopy(CudaBuilder& gpu, const Frame& frame, int first_byte)
    : gpu_(gpu), kernel_(frame.kernel()), loads_(copied_loads(kernel_)), first_byte_(first_byte) {}

int RowCopy::bytes_before(std::size_t load) const {
  int bytes = 0;
  for (const ExprId id : std::span(loads_).first(load)) bytes += vector_bytes(kernel_, id);
  return bytes * kernel_.threads.copied * kernel_.threads.threads();
}

Val RowCopy::slot(std::size_t load, const Val& turn) const {
  const Val vector = (turn * kernel_.threads.threads()) + gpu_.thread();
  return (vector * vector_bytes(kernel_, loads_[load])) + (first_byte_ + bytes_before(load));
}

void RowCopy::start(Point& point, const Val& turn) const {
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    const Val address = GpuBuilder::address(point.source_of(loads_[i]));
    const int bytes = vector_bytes(kernel_, loads_[i]);
    const int piece = std::min(bytes, CudaBuilder::kWidestCopy);
    for (int done = 0; done < bytes; done += piece) {
      gpu_.copy_async(slot(i, turn) + done, address + done, piece, gpu_.constant(Type::kBool, 1));
    }
  }
}

void RowCopy::finish() const {
  gpu_.commit_copies();
  gpu_.wait_for_copies(0);
}

void RowCopy::supply(Point& point, const Val& turn) const {
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    define_load(kernel_, point, loads_[i],
                gpu_.load_shared(slot(i, turn), Type::kU32, vector_bytes(kernel_, loads_[i]) / 4));
  }
}

void define_load(const KernelDescription& kernel, Point& point, ExprId load, const Val& words) {
  const DType dtype = kernel.exprs[load].dtype;
  point.define(load, from_bits(GpuBuilder::unpack_words(words, item_size(dtype), point.lanes()), dtype));
}

}  // namespace sinter::codegen
