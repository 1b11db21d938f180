#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <thread>

namespace mdlimage {

// Thrown out of a kernel whose caller has asked it to stop.
struct Cancelled : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "cancelled"; }
};

// The threads that one call may use, and the means to stop it early.
// The threads start when they are first needed, and end with this object. A pool that outlived the call would hang in
// a forked child.
class Workers {
 public:
  // `worker` is below threads() and is never shared by two running tasks, so it can index scratch space.
  using Task = std::function<void(std::size_t task, int worker)>;

  // `interrupted` is polled now and then, and only on the thread that constructs this.
  explicit Workers(int threads = 1, std::function<bool()> interrupted = {});
  ~Workers();

  [[nodiscard]] int threads() const { return threads_; }

  // Throws Cancelled once the call should stop. Any thread may call it, and it costs one reading of the clock.
  void checkpoint() const;

  // Runs the tasks 0 to count - 1, which are handed out in order, with a checkpoint before each. A task should take
  // tens of microseconds or more, and must not call for_each. If any task throws, one of the exceptions is rethrown.
  void for_each(std::size_t count, const Task& run) const;

 private:
  class Crew;

  [[nodiscard]] bool should_stop() const;

  int threads_;
  std::function<bool()> interrupted_;
  std::thread::id owner_ = std::this_thread::get_id();
  mutable std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  mutable std::atomic<bool> cancelled_ = false;
  mutable std::unique_ptr<Crew> crew_;
};

}  // namespace mdlimage
