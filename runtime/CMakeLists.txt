# Debian ships volk as source. Compiling it here hides its symbols, which have the names of the Vulkan loader's.
find_package(TBB REQUIRED CONFIG)
find_path(SINTER_VULKAN_INCLUDE_DIR vulkan/vulkan.h REQUIRED)
find_path(SINTER_VOLK_DIR volk.c PATH_SUFFIXES volk REQUIRED)
sinter_component(backends
  SOURCES backend.cc backend_registry.cc
          cpu/backend.cc cpu/kernel.cc cpu/queue.cc cpu/thread_pool.cc
          cuda/backend.cc cuda/driver.cc cuda/foreign.cc cuda/graph.cc cuda/kernel.cc cuda/parameters.cc
          cuda/ptx.cc cuda/queue.cc
          vulkan/adapter.cc vulkan/argument_slots.cc vulkan/backend.cc vulkan/commands.cc vulkan/kernel.cc
          vulkan/logical_device.cc vulkan/memory.cc vulkan/pipeline_cache.cc vulkan/queue.cc vulkan/recorder.cc
          vulkan/cooperative_matrices.cc
          vulkan/reusable_commands.cc vulkan/status.cc vulkan/timeline.cc vulkan/timestamps.cc ${SINTER_VOLK_DIR}/volk.c
  LINKS sinter_ir absl::cleanup absl::strings TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(sinter_backends SYSTEM PUBLIC ${SINTER_VULKAN_INCLUDE_DIR} ${SINTER_VOLK_DIR})
set_source_files_properties(${SINTER_VOLK_DIR}/volk.c PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
if(SINTER_SANITIZE MATCHES undefined AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # That check reads a signature from before the function that is called, and generated code has none.
  set_source_files_properties(cpu/kernel.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -fno-sanitize=function)
endif()
if(SINTER_SANITIZE MATCHES thread)
  set_source_files_properties(cpu/thread_pool.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS -fno-sanitize=thread COMPILE_DEFINITIONS SINTER_THREAD_SANITIZER)
endif()

# FlatBuffers and xxHash are used through their headers alone.
find_package(FlatBuffers REQUIRED CONFIG)
find_path(SINTER_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
add_custom_command(
  OUTPUT plan_generated.h
  COMMAND flatbuffers::flatc --cpp -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/plan.fbs
  DEPENDS plan.fbs
  VERBATIM)
sinter_component(runtime
  SOURCES check_words.cc compiler.cc device_context.cc disk_store.cc executor.cc expendable_buffers.cc failure.cc
          kept_copies.cc kernel_cache.cc loans.cc memory_pool.cc plan_check.cc profile.cc recording_cache.cc run_log.cc
          plan_cache.cc plan_file.cc ${CMAKE_CURRENT_BINARY_DIR}/plan_generated.h settings.cc stream.cc submission.cc
  LINKS sinter_backends sinter_ir absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::str_format
        absl::strings)
find_package(nlohmann_json REQUIRED CONFIG)
target_link_libraries(sinter_runtime PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(sinter_runtime SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${SINTER_XXHASH_INCLUDE_DIR}
                           $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
