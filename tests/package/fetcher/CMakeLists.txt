cmake_minimum_required(VERSION 3.25)
project(fetcher LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(sinter GIT_REPOSITORY ${SINTER_URL} GIT_TAG main)
FetchContent_MakeAvailable(sinter)

add_executable(fetcher ../consumer/main.cc)
target_link_libraries(fetcher PRIVATE sinter::sinter)
