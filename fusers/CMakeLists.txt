sinter_component(fusers
  SOURCES cost_model.cc global_registry.cc registry.cc segment.cc unfused.cc
          registered/binary_fault.cc registered/kernel_provider.cc registered/kernel_registry.cc
          registered/kernel_step.cc registered/matching.cc
  LINKS sinter_ir sinter_builtin_fusers sinter_runtime)

sinter_component(builtin_fusers
  SOURCES builtin.cc generating_provider.cc elementwise/bid.cc matmul/bid.cc reduce/bid.cc reduce_broadcasted/bid.cc
          attention/bid.cc merged_heads/bid.cc small_rows/bid.cc
          nhwc_relayout/bid.cc nhwc_relayout/channels.cc cublaslt/kernels.cc cublaslt/library.cc
          kernels/draft.cc kernels/generate.cc kernels/packing.cc kernels/sequence.cc kernels/summary.cc
          kernels/growth/attention.cc kernels/growth/attention_pattern.cc kernels/growth/cheap_prologue.cc
          kernels/growth/growth.cc kernels/growth/kernel_budget.cc kernels/growth/prologue.cc
          kernels/growth/recomputation.cc kernels/growth/siblings.cc kernels/growth/spine.cc
          kernels/lowering/domain.cc kernels/lowering/lowering.cc kernels/lowering/scalar_program.cc
          kernels/lowering/scan_stages.cc kernels/lowering/scatter_stages.cc kernels/lowering/small_rows.cc
          kernels/lowering/sort_stages.cc kernels/lowering/stages.cc
          kernels/rewriting/aligned_operands.cc kernels/rewriting/attention_splitting.cc kernels/rewriting/blocking.cc
          kernels/rewriting/byte_products.cc kernels/rewriting/cpu_grids.cc kernels/rewriting/padded_rows.cc
          kernels/rewriting/quantized_products.cc
          kernels/rewriting/query_groups.cc kernels/rewriting/runs.cc kernels/rewriting/splitting.cc
          kernels/rewriting/substitution.cc kernels/rewriting/thin_products.cc kernels/rewriting/unrolling.cc
          kernels/scheduling/cooperative_tiles.cc kernels/scheduling/cpu_loops.cc kernels/scheduling/cpu_products.cc
          kernels/scheduling/gpu_attention.cc kernels/scheduling/gpu_loops.cc kernels/scheduling/gpu_products.cc
          kernels/scheduling/gpu_rows.cc kernels/scheduling/gpu_variants.cc kernels/scheduling/matrix_maps.cc
          kernels/scheduling/pipelined_attention.cc kernels/scheduling/pipelined_products.cc
          kernels/scheduling/scheduling.cc kernels/scheduling/vectorization.cc kernels/scheduling/window_maps.cc
  LINKS sinter_ir sinter_interpreter sinter_fusers absl::inlined_vector ${CMAKE_DL_LIBS})
