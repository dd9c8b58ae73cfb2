#include "runtime/failure.h"

#include <new>

namespace sinter {

Failure current_failure(ErrorCode code) {
  try {
    throw;
  } catch (const Error& error) {
    return std::make_shared<Error>(error);
  } catch (const std::bad_alloc&) {
    return std::make_shared<Error>(ErrorCode::kOutOfMemory, "the host is out of memory");
  } catch (const std::exception& error) {
    return std::make_shared<Error>(code, error.what());
  } catch (...) {
    return std::make_shared<Error>(code, "an exception that is not a std::exception was thrown");
  }
}

std::string at_location(Location location) {
  return std::string("; at ") + location.file_name() + ":" + std::to_string(location.line());
}

}  // namespace sinter
