// Declarations that are hard to cut out, or to name from outside.
#include "clad/Differentiator/Differentiator.h"

#include <array>
#include <cstdio>
#include <iostream>
#include <random>
#include <vector>

#define BEGIN_LIBRARY namespace library {
#define END_LIBRARY }
#define CONSTANT(name, value) const double name = value;
#define sum 7 /* A generated name. */

using namespace std;
using std::puts;

BEGIN_LIBRARY
CONSTANT(gravity, 9.5)
#pragma pack(push, 2)
typedef struct {
  char tag;
  double mass;
} Packed;
#pragma pack(pop)
enum class Kind : char { Light, Heavy };
END_LIBRARY

namespace lib = library;

template <lib::Kind K, class... T> struct Scale {
  double factor;
  double operator()(double x) const { return factor * x * sizeof...(T); }
};

int calls = 0, others = 0;
struct Log {
  ~Log();
  template <class T> static void note(const T &) try {
    vector<T> kept(1);
    puts(R"(100% "text" {0} $1 \n
#endif //=== 0.2 */)");
    ++calls;
  } catch (...) {
  }
} shared_log;
Log::~Log() { ++others; }

#if 0
[[deprecated]]
#else
[[nodiscard]]
#endif
static double elsewhere(double x) noexcept;
static double elsewhere(double x) noexcept { return x; }
inline int rounds(lib::Kind kind) try {
  return int(elsewhere(kind == lib::Kind::Heavy ? 4 : 1));
} catch (...) {
  return 0;
}

class Series {
  struct Term {
    double value;
  };
  static constexpr double powers[] = {1, 2, 3, 4};
  Term first{2};

public:
  double of(double x, int n) const {
    struct Local {
      array<double, 4> cells;
    } local;
    double größe = 0;
    for (int k = 0; k < n; ++k)
      local.cells[k] = first.value * powers[k] * x;
    for (int k = 0; k < n; ++k)
      größe += local.cells[k] * local.cells[k];
    return größe;
  }
};

double weigh(const lib::Packed &body, const vector<double> &heights, double) {
  Log::note(array<short, 2>());
  cout << "weighing " << body.mass << endl;
  vector<double> terms;
  for (int k = 0; k < rounds(lib::Kind::Heavy); ++k)
    terms.push_back(body.mass * lib::gravity * heights[k % 2]);
  return terms[0] + terms[3] + Series().of(body.mass, rounds(lib::Kind::Heavy));
}

double square(double x) { return x * x; }
float square(float x) { return 2 * x * x; }
double cube(double x) { return x * x * x; }
void cube_grad(double x, double *d_x);

int main() {
  clad::gradient(weigh, "body, heights");
  clad::gradient(Scale<lib::Kind::Heavy, int, char>());
  clad::gradient(static_cast<double (*)(double)>(square));
  clad::gradient(static_cast<float (*)(float)>(square));
  clad::estimate_error(cube);
  clad::gradient(cube, "x");
  clad::gradient(cube, "0");
}
