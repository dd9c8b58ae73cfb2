#include "fusers/builtin.h"

#include "fusers/attention/bid.h"
#include "fusers/cublaslt/kernels.h"
#include "fusers/elementwise/bid.h"
#include "fusers/generating_provider.h"
#include "fusers/kernels/lowering/small_rows.h"
#include "fusers/matmul/bid.h"
#include "fusers/merged_heads/bid.h"
#include "fusers/nhwc_relayout/bid.h"
#include "fusers/reduce/bid.h"
#include "fusers/reduce_broadcasted/bid.h"
#include "fusers/small_rows/bid.h"

namespace sinter {

std::vector<std::shared_ptr<const Provider>> builtin_providers() {
  return {make_generating_provider("elementwise", bid_elementwise),
          make_generating_provider("matmul", bid_matmul),
          make_generating_provider("reduce", bid_reduce),
          make_generating_provider("reduce_broadcasted", bid_reduce_broadcasted),
          make_generating_provider("nhwc_relayout", bid_nhwc_relayout, Round::kLayouts),
          make_generating_provider("attention", bid_attention),
          make_generating_provider("small_rows", bid_small_rows, Round::kSegments, generate_small_rows),
          make_generating_provider("merged_heads", bid_merged_heads, Round::kLayouts)};
}

std::vector<Kernel> builtin_kernels() { return cublaslt_kernels(); }

}  // namespace sinter
