find_package(CLI11 REQUIRED CONFIG)
find_path(SINTER_STB_INCLUDE stb_image.h PATH_SUFFIXES stb REQUIRED)
# The static library is preferred, so that a built program runs on a machine that lacks the package.
find_library(SINTER_STB NAMES libstb.a stb REQUIRED)

# The network alone, which sinter-bench times too.
add_library(resnet STATIC resnet.cc)
target_include_directories(resnet PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(resnet PUBLIC sinter::sinter)

add_library(classify_model STATIC classifier.cc image_file.cc resize.cc)
target_include_directories(classify_model SYSTEM PUBLIC ${SINTER_STB_INCLUDE})
target_link_libraries(classify_model PUBLIC resnet examples_common ${SINTER_STB})

add_executable(classify main.cc)
target_link_libraries(classify PRIVATE classify_model CLI11::CLI11)
set_source_files_properties(classifier.cc main.cc PROPERTIES COMPILE_OPTIONS -O0) # Slow to optimise, and run once.
