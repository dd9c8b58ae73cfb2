# The libraries that several folders use. A folder finds for itself those that only it needs.

find_package(Threads REQUIRED)
find_package(absl REQUIRED CONFIG)

find_program(SINTER_LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)
execute_process(COMMAND ${SINTER_LLVM_CONFIG} --prefix OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(MLIR REQUIRED CONFIG HINTS ${llvm_prefix})
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Sinter needs LLVM and MLIR 22, and found ${LLVM_PACKAGE_VERSION}")
endif()
