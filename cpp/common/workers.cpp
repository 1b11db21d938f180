#include "common/workers.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

namespace mdlimage {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

}  // namespace

// The threads beside the calling one. They sleep between jobs, because to wake one is much quicker than to start one.
class Workers::Crew {
 public:
  using Job = std::function<void(int worker)>;

  ~Crew() {
    {
      const std::scoped_lock lock(mutex_);
      is_dismissed_ = true;
    }
    posted_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  // Offers a job, which must not throw, to at least `helpers` threads.
  void post(const Job& job, int helpers) {
    try {
      while (std::ssize(threads_) < helpers)
        threads_.emplace_back(&Crew::serve, this, static_cast<int>(threads_.size()) + 1);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the threads that did start do all the work
    }
    {
      const std::scoped_lock lock(mutex_);
      job_ = &job;
      ++jobs_posted_;
    }
    posted_.notify_all();
  }

  // Withdraws the offer, and waits a while for the threads that took it. Returns whether they have all finished.
  bool finish() {
    std::unique_lock lock(mutex_);
    job_ = nullptr;
    return finished_.wait_for(lock, kPollInterval, [&] { return busy_ == 0; });
  }

 private:
  void serve(int worker) {
    std::unique_lock lock(mutex_);
    for (std::size_t jobs_seen = 0;;) {
      posted_.wait(lock, [&] { return is_dismissed_ || (job_ != nullptr && jobs_posted_ != jobs_seen); });
      if (is_dismissed_) return;
      jobs_seen = jobs_posted_;
      const Job& job = *job_;
      ++busy_;
      lock.unlock();
      job(worker);
      lock.lock();
      if (--busy_ == 0) finished_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, finished_;
  const Job* job_ = nullptr;
  std::size_t jobs_posted_ = 0;
  int busy_ = 0;
  bool is_dismissed_ = false;
  std::vector<std::thread> threads_;
};

Workers::~Workers() = default;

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
  std::atomic_flag has_failed;
  std::exception_ptr failure;
  const Crew::Job drain = [&](int worker) {
    try {
      for (std::size_t task = next++; task < count; task = next++) {
        checkpoint();
        run(task, worker);
      }
    } catch (...) {
      next = count;
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  };

  const int helpers = static_cast<int>(std::min(count, static_cast<std::size_t>(threads_))) - 1;
  if (helpers > 0) {
    if (!crew_) crew_ = std::make_unique<Crew>();
    crew_->post(drain, helpers);
  }
  drain(0);
  // Only this thread can see an interruption, so it goes on looking while it waits.
  bool is_stopped = false;
  while (helpers > 0 && !crew_->finish()) is_stopped = should_stop();
  if (failure) std::rethrow_exception(failure);
  if (is_stopped) throw Cancelled();
}

}  // namespace mdlimage
