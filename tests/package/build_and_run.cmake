# Run as a script: builds the project in SOURCE against the package in WORK/unpacked, and runs its PROGRAM with ARGUMENTS.

function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(folder ${WORK}/${PROGRAM})
file(REMOVE_RECURSE ${folder})
run(${CMAKE_COMMAND} -S ${SOURCE} -B ${folder} -G ${GENERATOR} -DCMAKE_CXX_COMPILER=${COMPILER}
    -DCMAKE_CXX_FLAGS=${FLAGS} -DCMAKE_PREFIX_PATH=${WORK}/unpacked)
run(${CMAKE_COMMAND} --build ${folder})
# With an empty cache, the installed library must find the installed compiler.
set(ENV{SINTER_CACHE_DIR} ${folder}/cache)
run(${folder}/${PROGRAM} ${ARGUMENTS})
