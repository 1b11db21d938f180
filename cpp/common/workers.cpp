#include "common/workers.hpp"

#include <algorithm>
#include <future>
#include <system_error>
#include <utility>
#include <vector>

namespace mdlimage {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

}  // namespace

Workers::Workers(int threads, std::function<bool()> interrupted)
    : threads_(std::max(threads, 1)), interrupted_(std::move(interrupted)) {}

bool Workers::should_stop() const {
  if (interrupted_ && !cancelled_ && std::this_thread::get_id() == owner_) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_poll_ >= kPollInterval) {
      last_poll_ = now;
      cancelled_ = interrupted_();
    }
  }
  return cancelled_;
}

void Workers::checkpoint() const {
  if (should_stop()) throw Cancelled();
}

void Workers::for_each(std::size_t count, const Task& run) const {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&](int worker) {
    try {
      for (std::size_t task = next++; task < count; task = next++) {
        checkpoint();
        run(task, worker);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };

  // A future from std::async joins its thread when destroyed, so an exception leaves none running.
  std::vector<std::future<void>> others;
  const int wanted = static_cast<int>(std::min(count, static_cast<std::size_t>(threads_)));
  try {
    for (int worker = 1; worker < wanted; ++worker) others.push_back(std::async(std::launch::async, drain, worker));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the threads that did start do all the work
  }
  drain(0);
  for (auto& other : others) {
    while (other.wait_for(kPollInterval) != std::future_status::ready) checkpoint();
    other.get();
  }
}

}  // namespace mdlimage
