#include "rod.h"
#include "settings.h"

namespace {
struct Helper : Loss {
  double of(const Row<double> &row) const override {
    return scale(row.sum()) * row.values[2];
  }
};
} // namespace

double scale(double x) { return WEIGHT * x; }
std::unique_ptr<Loss> makeLoss() { return std::make_unique<Helper>(); }
