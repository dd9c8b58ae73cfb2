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

add_library(sinter_codegen SHARED
  compile.cc elementwise.cc exit_handlers.cc merge_rank.cc point.cc storage.cc targets/gpu_builder.cc
  targets/cuda_matrices.cc targets/hopper.cc
  schedules/accumulators.cc schedules/attention_program.cc schedules/matmul_tile.cc schedules/scan.cc
  schedules/score_program.cc
  schedules/cpu/attention.cc schedules/cpu/chain.cc schedules/cpu/entry_lines.cc schedules/cpu/loop.cc
  schedules/cpu/matmul.cc schedules/cpu/reduction.cc schedules/cpu/slabs.cc schedules/cpu/thin_matmul.cc
  schedules/cpu/walk.cc
  schedules/gpu/attention.cc schedules/gpu/attention_matrices.cc schedules/gpu/attention_products.cc
  schedules/gpu/attention_streamed.cc schedules/gpu/attention_tiled.cc schedules/gpu/chain.cc
  schedules/gpu/cooperative_matmul.cc schedules/gpu/entry_rows.cc schedules/gpu/loop.cc schedules/gpu/matmul.cc
  schedules/gpu/online_sum.cc schedules/gpu/padded_tile.cc schedules/gpu/reduced_walk.cc schedules/gpu/reduction.cc
  schedules/gpu/row_copy.cc schedules/gpu/row_tile.cc schedules/gpu/staged_tile.cc schedules/gpu/subgroup_block.cc
  schedules/gpu/tensor_core_matmul.cc schedules/gpu/thread_combiner.cc schedules/gpu/tile.cc
  schedules/hopper/block_entries.cc schedules/hopper/block_pipeline.cc schedules/hopper/bulk_ring.cc
  schedules/hopper/mask_bounds.cc schedules/hopper/pipelined_attention.cc schedules/hopper/pipelined_chain.cc
  schedules/hopper/pipelined_matmul.cc schedules/hopper/warp_epilogue.cc schedules/hopper/warpgroup_matmul.cc)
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
set_target_properties(sinter_codegen PROPERTIES
  VERSION ${PROJECT_VERSION} LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
