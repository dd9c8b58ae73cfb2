# A project of its own: `cmake -S examples/custom_kernel -B FOLDER -DCMAKE_PREFIX_PATH=PREFIX`.
cmake_minimum_required(VERSION 3.25)
project(custom_kernel LANGUAGES CXX)

if(NOT TARGET sinter::sinter)
  find_package(sinter 0.1 REQUIRED)
endif()

add_executable(custom_kernel kernels.cc main.cc op.cc)
target_link_libraries(custom_kernel PRIVATE sinter::sinter)
target_include_directories(custom_kernel PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The driver assembles PTX, so the program only needs its text.
file(READ quantize.ptx ptx)
file(CONFIGURE OUTPUT quantize.ptx.inc CONTENT "R\"ptx(@ptx@)ptx\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS quantize.ptx)

find_program(GLSLANG glslangValidator)
if(GLSLANG)
  add_custom_command(OUTPUT quantize.spv.inc DEPENDS quantize.comp VERBATIM
    COMMAND ${GLSLANG} --quiet --target-env vulkan1.2 -x -o quantize.spv.inc ${CMAKE_CURRENT_SOURCE_DIR}/quantize.comp)
  target_sources(custom_kernel PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/quantize.spv.inc)
  target_compile_definitions(custom_kernel PRIVATE HAVE_SPIRV)
else()
  message(STATUS "glslangValidator is not installed, so custom_kernel will have no kernel for Vulkan")
endif()
