find_package(CLI11 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_path(SINTER_UTF8PROC_INCLUDE utf8proc.h REQUIRED)
# The static library is preferred, so that the installed command needs no package for it.
find_library(SINTER_UTF8PROC NAMES libutf8proc.a utf8proc REQUIRED)
include(GNUInstallDirs)

file(READ page_start.html page_start)
file(CONFIGURE OUTPUT page_start.inc CONTENT "R\"html(@page_start@)html\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page_start.html)

add_executable(sinter_cli
  assignments.cc drawing.cc html.cc inputs.cc json.cc machine_commands.cc main.cc markup.cc model.cc model_commands.cc
  outputs.cc printable.cc progress.cc text.cc)
target_include_directories(sinter_cli PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR} ${SINTER_UTF8PROC_INCLUDE})
target_link_libraries(sinter_cli PRIVATE sinter::onnx sinter::sinter CLI11::CLI11 nlohmann_json::nlohmann_json
                      ${SINTER_UTF8PROC})
# Nothing in these two is timed, and their libraries are slow to optimise.
set_source_files_properties(json.cc main.cc PROPERTIES COMPILE_OPTIONS -O0)

file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sinter_cli PROPERTIES OUTPUT_NAME sinter INSTALL_RPATH "$ORIGIN/${libraries}")
install(TARGETS sinter_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
