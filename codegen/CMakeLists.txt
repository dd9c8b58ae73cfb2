# libsinter_codegen holds MLIR and LLVM, linked statically and hidden: a Vulkan driver, or the user, may load another.

# Debian's static MLIR libraries depend on the shared libLLVM. Drop that edge.
get_property(mlir_libraries GLOBAL PROPERTY MLIR_ALL_LIBS)
foreach(library IN LISTS mlir_libraries)
  if(TARGET ${library})
    get_target_property(links ${library} INTERFACE_LINK_LIBRARIES)
    if(links)
      list(REMOVE_ITEM links LLVM "$<LINK_ONLY:LLVM>")
      set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
    endif()
  endif()
endforeach()
llvm_map_components_to_libnames(llvm_libraries NVPTX nativecodegen RuntimeDyld Passes IRReader FrontendOpenMP)

add_subdirectory(math)

# The only files that see MLIR.
add_library(sinter_codegen_mlir OBJECT
  bit_field.cc builder.cc ir.cc val.cc
  targets/cpu_builder.cc targets/cuda_builder.cc targets/linker.cc targets/llvm_backend.cc targets/vulkan_builder.cc)
target_include_directories(sinter_codegen_mlir PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(sinter_codegen_mlir SYSTEM PRIVATE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
if(SINTER_SANITIZE) # LLVM's inline functions would poison memory that its libraries then use.
  target_compile_options(sinter_codegen_mlir PRIVATE -fno-sanitize=all)
endif()
target_precompile_headers(sinter_codegen_mlir PRIVATE mlir.h)

add_library(sinter_codegen MODULE
  compile.cc elementwise.cc exit_handlers.cc merge_rank.cc point.cc storage.cc targets/gpu_builder.cc
  schedules/accumulators.cc schedules/matmul_tile.cc schedules/online_sum.cc schedules/reduced_walk.cc
  schedules/row_copy.cc schedules/row_tile.cc schedules/thread_combiner.cc
  schedules/cooperative_matmul.cc schedules/padded_tile.cc schedules/subgroup_block.cc targets/cuda_matrices.cc
  schedules/gpu_attention_matrices.cc schedules/gpu_attention_products.cc
  schedules/cpu_loop.cc schedules/cpu_matmul.cc schedules/cpu_reduction.cc schedules/cpu_thin_matmul.cc
  schedules/cpu_attention.cc schedules/cpu_slabs.cc schedules/cpu_walk.cc
  schedules/attention_program.cc schedules/gpu_attention.cc schedules/gpu_attention_streamed.cc
  schedules/gpu_attention_tiled.cc schedules/gpu_entry_rows.cc schedules/score_program.cc
  schedules/cpu_chain.cc schedules/cpu_entry_lines.cc schedules/gpu_chain.cc
  schedules/gpu_loop.cc schedules/gpu_matmul.cc schedules/gpu_reduction.cc schedules/gpu_tile.cc
  schedules/scan.cc schedules/staged_tile.cc schedules/tensor_core_matmul.cc schedules/warpgroup_matmul.cc
  targets/hopper.cc schedules/block_entries.cc schedules/block_pipeline.cc schedules/bulk_ring.cc
  schedules/mask_bounds.cc schedules/pipelined_attention.cc schedules/pipelined_chain.cc
  schedules/pipelined_matmul.cc schedules/warp_epilogue.cc)
target_link_libraries(sinter_codegen PRIVATE
  sinter_codegen_mlir sinter_codegen_math sinter_ir
  MLIRArithToLLVM MLIRControlFlowToLLVM MLIRMathToLLVM MLIRNVVMToLLVM MLIRSCFToControlFlow
  MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation MLIRNVVMToLLVMIRTranslation
  MLIRArithToSPIRV MLIRMathToSPIRV MLIRSCFToSPIRV MLIRSPIRVSerialization MLIRTransforms
  ${llvm_libraries})
target_precompile_headers(sinter_codegen REUSE_FROM sinter_standard_headers)
target_link_options(sinter_codegen PRIVATE
  ${sinter_no_undefined}
  LINKER:--gc-sections,--wrap=__cxa_atexit,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(sinter_codegen PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
