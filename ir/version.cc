#include "sinter/version.h"

namespace sinter {

std::string_view version() { return SINTER_VERSION_TEXT; }

}  // namespace sinter
