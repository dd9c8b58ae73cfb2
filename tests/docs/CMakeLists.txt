find_package(Python3 3.11 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  return()
endif()

# extract_samples(OUTPUT [--program] PAGE...)
function(extract_samples output)
  set(pages ${ARGN})
  list(REMOVE_ITEM pages --program)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/extract_samples.py)
  add_custom_command(OUTPUT ${output} DEPENDS ${script} markdown.py ${pages} VERBATIM
    COMMAND Python3::Interpreter -B ${script} ${output} ${ARGN})
endfunction()

# The tutorial is a whole program. The other pages' samples are fragments, and share one file, since most of its time
# goes on the headers.
set(tutorial ${PROJECT_SOURCE_DIR}/docs/tutorial.md)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(REMOVE_ITEM pages ${tutorial})
extract_samples(samples.cc ${PROJECT_SOURCE_DIR}/README.md ${pages})
extract_samples(tutorial.cc --program ${tutorial})

add_library(docs_samples OBJECT samples.cc)
target_include_directories(docs_samples PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(docs_samples PRIVATE sinter::sinter)
# A fragment ends before its results are used.
target_compile_options(docs_samples PRIVATE -O0 -Wno-unused -Wno-unused-parameter -Wmissing-field-initializers)

add_executable(docs_tutorial tutorial.cc)
target_link_libraries(docs_tutorial PRIVATE sinter::sinter)
target_compile_options(docs_tutorial PRIVATE -O0 -Wmissing-field-initializers)

foreach(name IN ITEMS pages tutorial)
  add_test(NAME docs_${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
endforeach()
set_property(TEST docs_tutorial PROPERTY ENVIRONMENT SINTER_TUTORIAL=$<TARGET_FILE:docs_tutorial> SINTER_DEVICE=cpu
  SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/docs)
