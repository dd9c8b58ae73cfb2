# Run as a script: writes OUTPUT, which defines build_id() as a hash of SALT and of the files that LIST names.

file(STRINGS ${LIST} sources ENCODING UTF-8)
set(hashes "${SALT}")
foreach(source IN LISTS sources)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 id "${hashes}")
string(SUBSTRING ${id} 0 32 id)
file(WRITE ${OUTPUT} "#include <string_view>\nnamespace sinter {\nstd::string_view build_id() { return \"${id}\"; }\n}\n")
