# Run as a script: installs BUILD under WORK, and moves the installation to WORK/moved.

file(REMOVE_RECURSE ${WORK})
# Naming the component keeps this from overwriting the manifest of a real installation.
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/installed --component Unspecified
  COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${WORK}/installed ${WORK}/moved)
