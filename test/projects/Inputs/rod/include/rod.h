#pragma once
#include <cassert>
#include <memory>
#include <vector>

enum { Cells = 8 };
enum class End { Open, Closed };
typedef struct {
  double conductivity, emissivity;
} Material;

template <class T, int N = Cells> struct Row {
  T values[N];
  T sum(T start = 0) const {
    assert(N > 0);
#pragma unroll 4
    for (T value : values)
      start += value;
    return start;
  }
};

// All files share this one.
inline int &launches() {
  static int count = 0;
  return count;
}

class Rod {
public:
  Rod();
  ~Rod();
  void conduct(double conductivity);
  void radiate(double emissivity);
  Row<double> read() const;

private:
  double *now_, *next_;
};

struct Loss {
  virtual ~Loss() = default;
  virtual double of(const Row<double> &row) const = 0;
};
std::unique_ptr<Loss> makeLoss();

void setUpConduction();
void setUpRadiation();
double scale(double x);
void launchFromElsewhere(double *cell);
