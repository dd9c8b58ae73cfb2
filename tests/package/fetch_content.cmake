# Run as a script: commits the sources in TREE to a repository of their own, and builds and runs a project that fetches it.

function(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY ${WORK}/origin COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${WORK})
foreach(entry IN ITEMS CMakeLists.txt LICENSE cmake include ir codegen runtime fusers passes tensor io conformance onnx)
  file(COPY ${TREE}/${entry} DESTINATION ${WORK}/origin)
endforeach()
run(${GIT} init --quiet --initial-branch=main)
run(${GIT} add .)
run(${GIT} -c user.name=Test -c user.email=test@example.invalid -c commit.gpgsign=false commit --quiet --message=Sinter)

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/fetcher -B ${WORK}/build -G ${GENERATOR} --log-level=WARNING
    -DCMAKE_CXX_COMPILER=${COMPILER} -DSINTER_URL=file://${WORK}/origin -DSINTER_WERROR=${WERROR})
run(${CMAKE_COMMAND} --build ${WORK}/build --parallel 2)
set(ENV{SINTER_CACHE_DIR} ${WORK}/cache)
run(${WORK}/build/fetcher)
file(REMOVE_RECURSE ${WORK})
