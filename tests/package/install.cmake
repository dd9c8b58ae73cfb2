# Run as a script: has CPACK make the archive of BUILD, and unpacks it as WORK/unpacked.

file(REMOVE_RECURSE ${WORK})
execute_process(COMMAND ${CPACK} -G TGZ -B ${WORK}/packed WORKING_DIRECTORY ${BUILD} COMMAND_ERROR_IS_FATAL ANY)
file(GLOB archive ${WORK}/packed/sinter-*.tar.gz)
file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${WORK})
file(GLOB folder ${WORK}/sinter-*)
file(RENAME ${folder} ${WORK}/unpacked)
file(REMOVE_RECURSE ${WORK}/packed)
