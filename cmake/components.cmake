# libsinter is made of components, one or two to a folder. Tests link the components, and so reach hidden symbols.

# sinter_component(NAME SOURCES file... [LINKS target...]) defines the static library sinter_NAME.
function(sinter_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_library(sinter_${name} STATIC ${arg_SOURCES})
  target_include_directories(sinter_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(sinter_${name} PUBLIC ${arg_LINKS})
  target_precompile_headers(sinter_${name} REUSE_FROM sinter_abseil_headers)
  set_property(GLOBAL APPEND PROPERTY SINTER_COMPONENTS sinter_${name})
endfunction()

# sinter_library(TARGET NAME) makes a shared library the installed sinter::NAME. A minor release may add fields to the
# structures that programs pass, so it has a soname of its own.
function(sinter_library target name)
  add_library(sinter::${name} ALIAS ${target})
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(${target} PRIVATE ${sinter_no_undefined} LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

# Defines the shared library sinter::sinter, and sinter_internals, which is the same code linked statically.
function(sinter_define_libraries)
  get_property(components GLOBAL PROPERTY SINTER_COMPONENTS)
  add_library(sinter_internals INTERFACE)
  target_link_libraries(sinter_internals INTERFACE ${components})

  list(TRANSFORM components REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
  add_library(sinter SHARED ${objects})
  sinter_library(sinter sinter)
  target_link_libraries(sinter PRIVATE ${components})
  # Calls from one of its functions to another are direct, though both are exported.
  target_link_options(sinter PRIVATE LINKER:-z,nodelete,-Bsymbolic-functions)
  target_include_directories(sinter PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_compile_features(sinter PUBLIC cxx_std_20)
  if(TARGET sinter_codegen)
    add_dependencies(sinter sinter_codegen)
  endif()
endfunction()
