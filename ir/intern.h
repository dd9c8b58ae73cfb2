// Static storage for names that are known only at run time, such as the tags of nodes.
#pragma once

#include <string_view>

namespace sinter {

/// An equal text that lasts as long as the process. Equal texts share their storage.
std::string_view intern(std::string_view text);

}  // namespace sinter
