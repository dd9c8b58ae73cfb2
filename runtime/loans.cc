#include "runtime/loans.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <utility>

namespace sinter {
namespace {

struct Loan {
  [[nodiscard]] bool idle() const { return std::ranges::all_of(uses, &Use::done); }

  void give_back() const try {
    release();
  } catch (...) {  // NOLINT(bugprone-empty-catch): this may be a destructor, or another thread than the owner's.
  }

  MemoryPool::Uses uses;
  std::function<void()> release;
};

constinit std::mutex busy_mutex;
constinit std::atomic<bool> any_busy = false;

// It is never destroyed, so that borrowed tensors can outlive `main`.
std::list<Loan>& busy_loans() {
  static auto* const loans = new std::list<Loan>;
  return *loans;
}

}  // namespace

void end_loan(MemoryPool::Uses uses, std::function<void()> release) {
  Loan loan{std::move(uses), std::move(release)};
  if (loan.idle()) {
    loan.give_back();
    return;
  }
  const std::lock_guard lock(busy_mutex);
  busy_loans().push_back(std::move(loan));
  any_busy = true;
}

void release_ended_loans() {
  if (!any_busy) return;
  std::list<Loan> idle;
  std::unique_lock lock(busy_mutex);
  std::list<Loan>& busy = busy_loans();
  for (auto next = busy.begin(); next != busy.end();) {
    const auto loan = next++;
    if (loan->idle()) idle.splice(idle.end(), busy, loan);
  }
  any_busy = !busy.empty();
  lock.unlock();
  for (const Loan& loan : idle) loan.give_back();
}

}  // namespace sinter
