#include <benchmark/benchmark.h>

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "segmentation/regions.hpp"
#include "segmentation/trees/tree.hpp"

namespace mdlimage::segmentation {
namespace {

constexpr double kLooks = 4;

// Slanted fields, about 80 pixels across, under four-look speckle.
std::vector<float> speckled_fields(int side) {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): every run times the same image
  std::gamma_distribution<float> speckle(kLooks, 1 / kLooks);
  std::vector<float> values;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      const int down = (10 * row + 3 * column) / 800, across = (10 * column + 4 * (side - row)) / 800;
      values.push_back(std::pow(1.58F, static_cast<float>((3 * down + across * across) % 8)) * speckle(random));
    }
  }
  return values;
}

PixelModel model_named(const std::string& name) {
  const double weight = name == "speckle" ? kLooks : 1;
  return make_pixel_model(name, {{.weight = weight, .floor = 1e-6, .prior = 0, .spread = 100, .region_cost = 0}});
}

void partition(benchmark::State& state, decltype(&wddp) search, const std::string& model_name) {
  const auto side = static_cast<int>(state.range(0));
  const std::vector<float> values = speckled_fields(side);
  const Image image{values.data(), 1, side, side};
  const PixelModel model = model_named(model_name);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(search(image, model, Purpose::kPartition, Workers()));
  }
  state.SetItemsProcessed(state.iterations() * image.size());
}

void segment(benchmark::State& state) {
  const auto side = static_cast<int>(state.range(0));
  const std::vector<float> values = speckled_fields(side);
  const Image image{values.data(), 1, side, side};
  const PixelModel model = model_named("speckle");
  std::vector<Label> labels(values.size());
  const Grid<Label> grid{labels.data(), side, side};
  const Workers workers;
  for ([[maybe_unused]] auto iteration : state) {
    Tree seeds = wddp(image, model, Purpose::kSeeds, workers);
    paint_leaves(seeds, image, grid, workers);
    benchmark::DoNotOptimize(grow_regions(image, model, {.per_corner = 5, .per_length = 1}, 1.25, grid, {}, workers));
  }
  state.SetItemsProcessed(state.iterations() * image.size());
}

void sides(benchmark::internal::Benchmark* run) { run->Arg(128)->Arg(512)->Arg(2048)->Unit(benchmark::kMillisecond); }

BENCHMARK_CAPTURE(partition, wddp_gaussian, wddp, "gaussian")->Apply(sides);
BENCHMARK_CAPTURE(partition, wddp_speckle, wddp, "speckle")->Apply(sides);
BENCHMARK_CAPTURE(partition, cart, wddp, "shared_variance")->Apply(sides);
BENCHMARK_CAPTURE(partition, arp_gaussian, arp, "gaussian")->Apply(sides);
BENCHMARK_CAPTURE(partition, arp_speckle, arp, "speckle")->Apply(sides);
BENCHMARK(segment)->Apply(sides);

}  // namespace
}  // namespace mdlimage::segmentation
