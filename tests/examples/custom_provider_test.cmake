# Run as a script: runs PROGRAM twice with the cache folder FOLDER, which starts empty.

function(expect_run counts)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env SINTER_CACHE_DIR=${FOLDER} ${PROGRAM}
    OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  # The values are (level / 255) ^ 2.2.
  foreach(expected IN ITEMS "in 1 segment" "1. gamma_table: " "lost: elementwise"
                            "\n0 -> 0\n64 -> 0.0477758\n128 -> 0.21952\n255 -> 1\n" "${counts}, kernels compiled: 0")
    string(FIND "${output}" "${expected}" position)
    if(position EQUAL -1)
      message(FATAL_ERROR "Expected \"${expected}\" in:\n${output}")
    endif()
  endforeach()
endfunction()

file(REMOVE_RECURSE ${FOLDER})
expect_run("plans built: 1, plans restored: 0")
expect_run("plans built: 0, plans restored: 1")
