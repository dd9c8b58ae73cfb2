sinter_component(fusers
  SOURCES cost_model.cc global_registry.cc registry.cc segment.cc unfused.cc
          registered/binary_fault.cc registered/kernel_provider.cc registered/kernel_registry.cc
          registered/kernel_step.cc registered/matching.cc
  LINKS sinter_ir sinter_builtin_fusers sinter_runtime)

sinter_component(builtin_fusers
  SOURCES builtin.cc generating_provider.cc elementwise/bid.cc matmul/bid.cc reduce/bid.cc reduce_broadcasted/bid.cc
          attention/bid.cc merged_heads/bid.cc small_rows/bid.cc kernels/small_rows.cc
          nhwc_relayout/bid.cc nhwc_relayout/channels.cc cublaslt/kernels.cc cublaslt/library.cc
          kernels/cooperative_tiles.cc
          kernels/cpu_scheduling.cc kernels/domain.cc kernels/draft.cc kernels/generate.cc kernels/gpu_scheduling.cc
          kernels/gpu_variants.cc
          kernels/growth.cc kernels/kernel_budget.cc kernels/lowering.cc kernels/scheduling.cc kernels/splitting.cc
          kernels/blocking.cc kernels/runs.cc kernels/substitution.cc kernels/unrolling.cc kernels/vectorization.cc
          kernels/cpu_grids.cc kernels/stages.cc kernels/scan_stages.cc kernels/scatter_stages.cc kernels/sort_stages.cc
          kernels/siblings.cc kernels/cheap_prologue.cc kernels/quantized_products.cc kernels/byte_products.cc
          kernels/packing.cc kernels/sequence.cc kernels/thin_products.cc kernels/gpu_rows.cc kernels/prologue.cc
          kernels/attention_pattern.cc kernels/attention_splitting.cc kernels/cpu_products.cc
          kernels/gpu_attention_scheduling.cc kernels/query_groups.cc
          kernels/aligned_operands.cc
          kernels/matrix_maps.cc kernels/window_maps.cc kernels/pipelined_products.cc kernels/pipelined_attention.cc
  LINKS sinter_ir sinter_interpreter sinter_fusers absl::inlined_vector ${CMAKE_DL_LIBS})
