#include "cli/progress.h"

#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <utility>

#include "cli/printable.h"

namespace sinter::cli {
namespace {

// Quick work stays silent, and slow work adds few enough lines for a log.
constexpr std::chrono::milliseconds kSilence{500};
constexpr std::chrono::seconds kInterval{5};

// Returns false if it is asked to stop first.
bool sleep_for(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
}

}  // namespace

void note(std::string_view text) { std::cerr << "sinter: " + printable(text) + "\n"; }

Progress::Progress(std::string activity)
    : reporter_([activity = std::move(activity)](const std::stop_token& stop) {
        if (!sleep_for(kSilence, stop)) return;
        note(activity + "...");
        for (auto elapsed = kInterval; sleep_for(kInterval, stop); elapsed += kInterval) {
          note("still " + activity + ", after " + std::to_string(elapsed.count()) + " s");
        }
      }) {}

}  // namespace sinter::cli
