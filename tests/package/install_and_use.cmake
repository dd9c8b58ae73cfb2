# Run as a script: installs BUILD under WORK, moves the installation, then builds and runs an outside project with it.

function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${WORK})
# Naming the component keeps this from overwriting the manifest of a real installation.
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/installed --component Unspecified)
file(RENAME ${WORK}/installed ${WORK}/moved)
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${WORK}/consumer -G ${GENERATOR}
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_CXX_FLAGS=${FLAGS} -DCMAKE_PREFIX_PATH=${WORK}/moved)
run(${CMAKE_COMMAND} --build ${WORK}/consumer)
# With an empty cache, the installed library must find the installed compiler.
set(ENV{SINTER_CACHE_DIR} ${WORK}/cache)
run(${WORK}/consumer/consumer)
file(REMOVE_RECURSE ${WORK})
