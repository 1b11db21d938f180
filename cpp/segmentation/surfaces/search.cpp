#include "segmentation/surfaces/search.hpp"

#include <algorithm>
#include <memory>

#include "segmentation/graph/merge.hpp"
#include "segmentation/refine/refine.hpp"
#include "segmentation/surfaces/basins.hpp"
#include "segmentation/surfaces/creases.hpp"
#include "segmentation/surfaces/deblurring.hpp"

namespace mdlimage::segmentation {
namespace {

constexpr double kClearCase = 0.5;  // of the ratio at which regions stop merging
constexpr int kRefits = 2;

// A labelling, with the statistics and the planes of its regions.
class Search {
 public:
  Search(const Image& image, const PixelModel& model, const Surface& surface, Grid<Label> labels, const Zones& zones,
         const Workers& workers)
      : surface_(surface),
        labels_(labels),
        zones_(zones),
        workers_(workers),
        deblurring_(image, model, surface, workers),
        evened_(deblurring_.evened()) {
    graph_.width = surface.width();
  }

  void seed(const BoundaryCode& code) {
    label_basins(evened_, surface_, code, labels_, deblurring_.scratch(), workers_);
    zones_.split(labels_, workers_);
  }

  // Numbers the connected parts of the labels, and fits their planes. Under blur, a part's fit starts from the planes
  // that its old label had.
  void number() {
    runs_ = std::make_unique<Runs>(labels_, workers_);
    const Label count = runs_->split_into_components(workers_);
    if (!planes_.empty() && surface_.blur > 0) {
      inherit_planes(count);
      deblurring_.subtract(*runs_, planes_);
    } else {
      planes_.clear();
    }
    runs_->paint(labels_, workers_);
    graph_.statistics = deblurring_.statistics(*runs_, count, planes_);
    planes_ = fit_planes(surface_, graph_.statistics);
  }

  // Takes the planes a step nearer to those whose blur fits best.
  void refit() {
    if (surface_.blur == 0) return;
    deblurring_.subtract(*runs_, planes_);
    graph_.statistics = deblurring_.statistics(*runs_, graph_.count(), planes_);
    planes_ = fit_planes(surface_, graph_.statistics);
  }

  // Numbers and fits the labels anew, so that the result does not depend on how they were found.
  void describe() {
    planes_.clear();
    if (surface_.blur > 0 && runs_) deblurring_.evened();
    number();
    for (int step = 0; step < kRefits; ++step) refit();
  }

  void trace(const BoundaryCode& code) {
    graph_.edges = trace_boundaries(labels_, *runs_, graph_.count(), code, workers_);
  }

  void merge(const BoundaryCode& code, double limit) {
    trace(code);
    zones_.separate(*runs_, graph_.count(), graph_.edges);
    runs_->relabel(merge_regions(graph_, surface_, limit, 1, workers_), labels_, workers_);
    planes_ = fit_planes(surface_, graph_.statistics);
  }

  // Calls move(refiner). Regions may then have vanished or fallen apart, so they must be numbered again.
  template <typename Move>
  void move_boundaries(const Move& move) {
    const bool is_blurred = surface_.blur > 0;
    if (is_blurred) deblurring_.subtract(*runs_, planes_);
    const Image image = is_blurred ? deblurring_.guide(*runs_, planes_) : evened_;
    Refiner refiner(image, surface_, graph_, is_blurred ? deblurring_.guide_weight() : 1, labels_, zones_, workers_);
    move(refiner);
  }

  void join_creases(const BoundaryCode& code) {
    trace(code);
    weigh_steps(surface_, labels_, graph_, workers_);
    zones_.separate(*runs_, graph_.count(), graph_.edges);
    runs_->relabel(merge_by_evidence(graph_, 1, workers_), labels_, workers_);
    planes_ = fit_planes(surface_, graph_.statistics);
  }

  Image residual() { return deblurring_.subtract(*runs_, planes_); }
  RegionGraph& graph() { return graph_; }

 private:
  // Gives each new label the planes of the old one. The runs must have the new labels, and the image still the old.
  void inherit_planes(Label count) {
    const auto bands = std::ssize(surface_.bands);
    std::vector<Plane> planes((count + 1) * bands, planes_[0]);
    for (int row = 0; row < labels_.rows; ++row) {
      for (const Run run : runs_->row(row)) {
        std::copy_n(&planes_[labels_.row(row)[run.begin] * bands], bands, &planes[run.label * bands]);
      }
    }
    planes_ = std::move(planes);
  }

  const Surface& surface_;
  Grid<Label> labels_;
  Zones zones_;
  const Workers& workers_;
  Deblurring deblurring_;
  Image evened_;  // valid until the blur is first taken out
  std::unique_ptr<Runs> runs_;
  RegionGraph graph_;
  std::vector<Plane> planes_;
};

// The labels that this leaves are not yet numbered.
void find_facets(Search& search, const BoundaryCode& code, double smoothing) {
  // Basins have ragged outlines, so they are first merged by length alone, and only where the case is clear.
  const BoundaryCode by_length{0, code.per_length};
  const auto smooth = [&](Refiner& refiner) { refiner.smooth(smoothing); };
  const auto straighten = [&](Refiner& refiner) { refiner.straighten(code); };
  const auto move = [&](const auto& step) {
    search.move_boundaries(step);
    search.number();
  };
  search.seed(code);
  search.number();
  search.merge(by_length, kClearCase);
  move(smooth);
  search.merge(by_length, 1);
  move(smooth);
  move(smooth);
  move(straighten);
  search.merge(code, 1);
  search.move_boundaries(straighten);
}

}  // namespace

void draft_surfaces(const Image& image, const PixelModel& model, const Surface& surface, const BoundaryCode& code,
                    double smoothing, Grid<Label> labels, const Workers& workers) {
  Search search(image, model, surface, labels, {}, workers);
  find_facets(search, code, smoothing);
}

RegionGraph grow_surfaces(const Image& image, const PixelModel& model, const Surface& surface, const BoundaryCode& code,
                          double smoothing, Grid<Label> labels, const Zones& zones, const Workers& workers) {
  Search search(image, model, surface, labels, zones, workers);
  find_facets(search, code, smoothing);
  if (surface.slope > 0) {
    search.number();
    search.join_creases(code);
  }
  search.describe();
  search.trace(code);
  return std::move(search.graph());
}

RegionGraph describe_surfaces(const Image& image, const PixelModel& model, const Surface& surface,
                              const BoundaryCode& code, Grid<Label> labels, float* residual, const Workers& workers) {
  Search search(image, model, surface, labels, {}, workers);
  search.describe();
  if (residual != nullptr) {
    std::copy_n(search.residual().data, image.size() * image.bands, residual);
  } else {
    search.trace(code);
  }
  return std::move(search.graph());
}

}  // namespace mdlimage::segmentation
