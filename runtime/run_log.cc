#include "runtime/run_log.h"

#include <atomic>
#include <utility>

namespace sinter {

// Logs may end in any order and on any thread, so one only empties its link, which the thread that made it removes.
struct RunLog::Link {
  std::atomic<RunLog*> log;
  Link* older;
};

// It has no destructor, since a thread may run plans after its variables are gone.
thread_local RunLog::Link* RunLog::newest = nullptr;

RunLog::RunLog() : link_(new Link{this, newest}) { newest = link_; }

RunLog::~RunLog() {
  link_->log = nullptr;
  for (Link** place = &newest; *place != nullptr;) {
    if ((*place)->log == nullptr) {
      delete std::exchange(*place, (*place)->older);
    } else {
      place = &(*place)->older;
    }
  }
}

RunLog* RunLog::current() {
  for (const Link* link = newest; link != nullptr; link = link->older) {
    if (RunLog* log = link->log) return log;
  }
  return nullptr;
}

}  // namespace sinter
