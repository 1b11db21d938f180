#include "shapes/fourier_normal.hpp"

#include <algorithm>
#include <vector>

namespace mdlimage::shapes {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;

constexpr Index kBatchValues = 256;  // over all coils: few enough that the whitened derivatives stay in cache
constexpr Index kProductsPerTask = 5'000'000;
constexpr Index kLeastBatch = 32;  // samples
constexpr Index kProductsForMostTasks = 1'200'000'000;
constexpr Index kTile = 16;
constexpr Index kMostTasks = 4;  // each has sums of its own

// Complex vectors are held as real ones, in which a dot product is the real part of the complex one.
auto as_complex(MatrixXd& matrix, Index column, Index first, Index count) {
  return Eigen::Map<Eigen::RowVectorXcd>(reinterpret_cast<Complex*>(&matrix(2 * first, column)), count);
}

// Adds factor * from to `to`. Spelled out, since std::complex's product is not vectorised.
void add_scaled(const double* from, Complex factor, Index count, double* to) {
  const double real = factor.real();
  const double imag = factor.imag();
  for (Index i = 0; i < 2 * count; i += 2) {
    to[i] += real * from[i] - imag * from[i + 1];
    to[i + 1] += real * from[i + 1] + imag * from[i];
  }
}

// A column for each parameter, with `count` whitened samples of each coil in turn.
void whiten(std::span<const Derivatives> blocks, const Whitening& whitening, Index first, Index count, MatrixXd& out) {
  const Index coils = whitening.mixing.rows();
  MatrixXd scaled(2 * count, 1);
  out.setZero();
  Index column = 0;
  for (const Derivatives& block : blocks) {
    const Index length = std::min(count, block.cols() - first);
    for (Index row = 0; row < block.rows() && length > 0; ++row) {
      const Index coil = row % coils;
      as_complex(scaled, 0, 0, length) =
          block.row(row)
              .segment(first, length)
              .cwiseProduct(whitening.roots.row(whitening.kind_of(coil)).segment(first, length));
      for (Index target = 0; target < coils; ++target) {
        const Complex factor = whitening.mixing(target, coil);
        if (factor != 0.0) add_scaled(scaled.data(), factor, length, &out(2 * target * count, column + row / coils));
      }
    }
    column += block.rows() / coils;
  }
}

// Two columns for each shared row: the row as one kind of coil weighs it, and j times that.
MatrixXd gain_columns(const Derivatives& shared, const Whitening& whitening, Index kind, Index first, Index count) {
  MatrixXd columns = MatrixXd::Zero(2 * count, 2 * shared.rows());
  const Index length = std::min(count, shared.cols() - first);
  for (Index row = 0; row < shared.rows(); ++row) {
    as_complex(columns, 2 * row, 0, length) =
        shared.row(row).segment(first, length).cwiseProduct(whitening.roots.row(kind).segment(first, length));
    add_scaled(&columns(0, 2 * row), {0, 1}, length, &columns(0, 2 * row + 1));
  }
  return columns;
}

// Sums over the samples. Gains enter before the mixing, so their products are kept by kind of coil and mixed at the
// end. Coils are all of one kind if they have the same roots, and else each is a kind.
struct Sums {
  MatrixXd others;      // the lower triangle
  MatrixXd with_gains;  // a block for each kind by each whitened coil
  MatrixXd of_gains;    // a block for each kind by each kind

  Sums() = default;
  Sums(Index count, Index width, Index kinds, Index coils)
      : others(MatrixXd::Zero(count, count)),
        with_gains(MatrixXd::Zero(kinds * width, coils * count)),
        of_gains(MatrixXd::Zero(kinds * width, kinds * width)) {}

  void operator+=(const Sums& more) {
    others += more.others;
    with_gains += more.with_gains;
    of_gains += more.of_gains;
  }
};

void add_gains(const MatrixXd& whitened, const Derivatives& shared, const Whitening& whitening, Index first,
               Index count, Sums& sums) {
  const Index others = whitened.cols();
  const Index width = 2 * shared.rows();
  MatrixXd columns(2 * count, sums.of_gains.cols());
  for (Index kind = 0; kind < whitening.roots.rows(); ++kind) {
    columns.middleCols(kind * width, width) = gain_columns(shared, whitening, kind, first, count);
  }
  sums.of_gains.noalias() += columns.transpose() * columns;
  for (Index coil = 0; coil < whitening.mixing.rows(); ++coil) {
    sums.with_gains.middleCols(coil * others, others).noalias() +=
        columns.transpose() * whitened.middleRows(2 * coil * count, 2 * count);
  }
}

// The rows of the normal matrix that belong to the gains, with their own columns last.
MatrixXd mixed(const Sums& sums, const Whitening& whitening, Index width) {
  const Index coils = whitening.mixing.rows();
  const Index others = sums.others.rows();
  MatrixXd rows = MatrixXd::Zero(coils * width, others + coils * width);
  for (Index coil = 0; coil < coils && width > 0; ++coil) {
    const Index row = coil * width;
    const Index own = whitening.kind_of(coil) * width;
    for (Index other = 0; other < coils; ++other) {
      const Complex factor = std::conj(whitening.mixing(other, coil));
      for (Index column = 0; column < others; ++column) {
        add_scaled(&sums.with_gains(own, other * others + column), factor, width / 2, &rows(row, column));
      }
      const Complex overlap = whitening.mixing.col(coil).dot(whitening.mixing.col(other));
      for (Index column = 0; column < width; ++column) {
        add_scaled(&sums.of_gains(own, whitening.kind_of(other) * width + column), overlap, width / 2,
                   &rows(row, others + other * width + column));
      }
    }
  }
  return rows;
}

}  // namespace

void fourier_normal(std::span<const Derivatives> blocks, const Derivatives& shared, Index gains_at,
                    const Whitening& whitening, const Workers& workers, Eigen::Map<MatrixXd> out) {
  const Index coils = whitening.mixing.rows();
  const Index samples = whitening.roots.cols();
  const Index size = out.rows();
  const Index gains = 2 * coils * shared.rows();
  const Index others = size - gains;
  const Index batch = std::max<Index>(kBatchValues / coils, kLeastBatch);
  const Index products = size * size * coils * samples;
  const Index tasks = products < kProductsPerTask ? 1 : products < kProductsForMostTasks ? 2 : kMostTasks;

  std::vector<Sums> sums(tasks);
  workers.for_each(tasks, [&](std::size_t task, int) {
    Sums& own = sums[task] = Sums(others, 2 * shared.rows(), whitening.roots.rows(), coils);
    MatrixXd whitened;
    for (Index first = static_cast<Index>(task) * batch; first < samples; first += tasks * batch) {
      workers.checkpoint();
      const Index count = std::min(batch, samples - first);
      Index active = 0;  // the parameters up to the last that these samples depend on
      Index end = 0;
      for (const Derivatives& block : blocks) {
        end += block.rows() / coils;
        if (block.cols() > first) active = end;
      }
      const bool has_gains = gains > 0 && first < shared.cols();
      whitened.resize(2 * coils * count, has_gains ? others : active);
      whiten(blocks, whitening, first, count, whitened);
      if (active > 0) {
        own.others.topLeftCorner(active, active)
            .selfadjointView<Eigen::Lower>()
            .rankUpdate(whitened.leftCols(active).transpose());
      }
      if (has_gains) add_gains(whitened, shared, whitening, first, count, own);
    }
  });
  for (Index task = 1; task < tasks; ++task) sums[0] += sums[task];
  const MatrixXd of_gains = mixed(sums[0], whitening, 2 * shared.rows());

  const auto place = [&](Index i) { return i >= others ? gains_at + i - others : i >= gains_at ? i + gains : i; };
  const auto lower = [&](Index row, Index column) {
    return row < others ? sums[0].others(row, column) : of_gains(row - others, column);
  };
  // In tiles, so that the writes across the diagonal stay in the cache.
  for (Index first = 0; first < size; first += kTile) {
    for (Index row = first; row < size; ++row) {
      for (Index column = first; column < std::min(first + kTile, row + 1); ++column) {
        out(place(row), place(column)) = out(place(column), place(row)) = 2 * lower(row, column);
      }
    }
  }
}

}  // namespace mdlimage::shapes
