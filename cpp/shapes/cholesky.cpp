#include "shapes/cholesky.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <atomic>
#include <thread>

namespace mdlimage::shapes {
namespace {

using Eigen::Index;

constexpr Index kPanel = 64;
constexpr Index kLeastShared = 256;  // a smaller matrix is done before a thread has started

// Calls run(first, width) for each panel of a matrix, from left to right.
template <typename Run>
void for_each_panel(Index size, const Workers& workers, const Run& run) {
  const auto run_panel = [&](std::size_t panel, int) {
    const Index first = static_cast<Index>(panel) * kPanel;
    run(first, std::min(kPanel, size - first));
  };
  const auto count = static_cast<std::size_t>((size + kPanel - 1) / kPanel);
  if (size >= kLeastShared) return workers.for_each(count, run_panel);
  for (std::size_t panel = 0; panel < count; ++panel) run_panel(panel, 0);
}

// How many columns of a factor are final. Panels are handed out in order, so the one that is waited for has begun.
class Progress {
 public:
  // Returns false if the factorisation has failed instead.
  [[nodiscard]] bool wait_for(Index columns, const Workers& workers) const {
    while (finished_ < columns && !failed_) {
      workers.checkpoint();
      std::this_thread::yield();
    }
    return !failed_;
  }
  void reach(Index columns) { finished_ = columns; }
  void fail() { failed_ = true; }
  [[nodiscard]] bool has_failed() const { return failed_; }

 private:
  std::atomic<Index> finished_ = 0;
  std::atomic<bool> failed_ = false;
};

}  // namespace

template <typename Scalar>
bool cholesky(Eigen::Map<const Dense<Scalar>> matrix, Eigen::Map<const Column<Scalar>> ridge, const Workers& workers,
              Eigen::Map<Dense<Scalar>> lower) {
  const Index size = matrix.rows();
  Progress progress;
  const auto factor_panel = [&](Index first, Index width) {
    const Index rows = size - first;
    auto panel = lower.block(first, first, rows, width);
    lower.block(0, first, first, width).setZero();
    panel = matrix.block(first, first, rows, width);
    panel.diagonal() += ridge.segment(first, width);
    // The panel just before this one is subtracted last, so that the rest can be done while another thread is on it.
    for (Index done = 0; const Index until : {first - kPanel, first}) {
      if (until <= done) continue;
      if (!progress.wait_for(until, workers)) return false;
      const auto earlier = lower.block(first, done, rows, until - done);
      panel.noalias() -= earlier * earlier.topRows(width).transpose();
      done = until;
    }
    Eigen::Ref<Dense<Scalar>> corner = panel.topRows(width);
    if (Eigen::LLT<Eigen::Ref<Dense<Scalar>>>(corner).info() != Eigen::Success) return false;
    corner.template triangularView<Eigen::StrictlyUpper>().setZero();
    if (rows > width) {
      corner.transpose().template triangularView<Eigen::Upper>().template solveInPlace<Eigen::OnTheRight>(
          panel.bottomRows(rows - width));
    }
    return corner.allFinite();
  };
  for_each_panel(size, workers, [&](Index first, Index width) {
    try {
      if (!progress.has_failed() && factor_panel(first, width)) return progress.reach(first + width);
    } catch (...) {
      progress.fail();
      throw;
    }
    progress.fail();
  });
  return !progress.has_failed();
}

void solve_factored(Eigen::Map<const Dense<double>> lower, std::span<double> vector) {
  Eigen::Map<Column<double>> values(vector.data(), std::ssize(vector));
  lower.triangularView<Eigen::Lower>().solveInPlace(values);
  lower.transpose().triangularView<Eigen::Upper>().solveInPlace(values);
}

template <typename Scalar>
void invert_factored(Eigen::Map<const Dense<Scalar>> lower, const Workers& workers, Eigen::Map<Dense<Scalar>> inverse) {
  const Index size = lower.rows();
  // From its diagonal down, a panel of the inverse depends only on the factor's corner that begins there.
  for_each_panel(size, workers, [&](Index first, Index width) {
    const Index rows = size - first;
    const auto corner = lower.bottomRightCorner(rows, rows);
    auto panel = inverse.block(first, first, rows, width);
    panel.setIdentity();
    corner.template triangularView<Eigen::Lower>().solveInPlace(panel);
    corner.transpose().template triangularView<Eigen::Upper>().solveInPlace(panel);
    panel.topRows(width).template triangularView<Eigen::StrictlyUpper>() = panel.topRows(width).transpose();
    inverse.block(first, first + width, width, rows - width) = panel.bottomRows(rows - width).transpose();
  });
}

template bool cholesky(Eigen::Map<const Dense<float>>, Eigen::Map<const Column<float>>, const Workers&,
                       Eigen::Map<Dense<float>>);
template bool cholesky(Eigen::Map<const Dense<double>>, Eigen::Map<const Column<double>>, const Workers&,
                       Eigen::Map<Dense<double>>);
template void invert_factored(Eigen::Map<const Dense<float>>, const Workers&, Eigen::Map<Dense<float>>);
template void invert_factored(Eigen::Map<const Dense<double>>, const Workers&, Eigen::Map<Dense<double>>);

}  // namespace mdlimage::shapes
