// Code that we cannot see into is accepted while it only reports. Bytes keep
// their derivatives in plain C++ too.
// RUN: %cladcxx -Wall -Wextra -Werror %s %S/Inputs/elsewhere.cpp -o %t
// RUN: %t
// RUN: not --crash %t boundary 2>&1 | FileCheck %s --check-prefix=BOUNDARY
// RUN: not --crash %t odd 2>&1 | FileCheck %s --check-prefix=ODD
// BOUNDARY: clad: 'applyBoundary' has changed 'field'
// ODD: clad: the bytes of a floating-point value are copied to or from an address that is not aligned
#include "frontend/Inputs/check.h"

#include <cstring>
#include <sstream>
#include <string>

struct Journal;
Journal *openJournal();
void closeJournal(Journal *journal);
void write(Journal *journal, double value);
void logValue(const char *name, double value);
void logStep(int step);
double readSetting();
void applyBoundary();

double field[2];
Journal *journal;

double logs(double x, double y) {
  double scale = readSetting();
  for (int step = 0; step < 2; ++step) {
    field[step] = scale * x * y + step;
    logValue("field", field[step]);
    logStep(step);
    write(journal, field[step]);
  }
  return field[0] * field[1];
}

double logsThenAsks(double x, double y) {
  logValue("x", x);
  return x * y * readSetting();
}

// One file takes results, and another gives constants.
double readsAndWrites(double x, double y) {
  std::FILE *log = std::fopen("/dev/null", "w");
  std::ostringstream report;
  for (int step = 0; step < 2; ++step) {
    std::FILE *data = std::fopen("/dev/zero", "r");
    double observed = 1;
    if (std::fread(&observed, sizeof observed, 1, data) == 1)
      x = (x - observed) * y;
    std::fclose(data);
    std::fprintf(log, "%g\n", x);
    std::fwrite(&x, sizeof x, 1, log);
    report << x;
  }
  std::fclose(log);
  return x * std::stod(std::string("2.5"));
}

double bounded(double x, double) {
  field[0] = x * x;
  field[1] = 0;
  applyBoundary();
  return field[0] + field[1];
}

double throughPool(double x, double y) {
  char *pool = new char[64];
  auto *values = reinterpret_cast<double *>(pool);
  int *counts = reinterpret_cast<int *>(pool + 48);
  values[0] = x * y;
  values[1] = x;
  values[2] = y;
  counts[0] = int(x > y);
  counts[1] = counts[0] + 2;
  std::memcpy(pool + 24, pool, 24);
  std::memset(pool + 32, 0, 8);
  double result = values[3] * values[5] * counts[1] + values[4] + values[0];
  delete[] pool;
  return result;
}

template <int Offset> double serialised(double x, double y) {
  alignas(double) unsigned char buffer[24];
  double from[2] = {x * y, x}, to[2];
  const auto *source = reinterpret_cast<const unsigned char *>(from);
  auto *target = reinterpret_cast<unsigned char *>(to);
  int count = 16 + int(x > 100);
  for (int i = 0; i < count; ++i)
    buffer[Offset + i] = source[i];
  for (int i = 0; i < count; ++i)
    target[i] = buffer[Offset + i];
  return to[0] * to[1];
}

// An index, and a count of steps, are step functions.
double interpolates(double x, double y) {
  long cell = long(x * 65536), steps = 0;
  for (int i = 0; i < 3; ++i)
    steps += long(std::fabs(y) * 2);
  return (x * 65536 - double(cell)) / 65536 + y / double(steps + 1);
}

int main(int argc, char **argv) {
  if (argc > 1)
    return int(std::string(argv[1]) == "odd" ? evaluate<serialised<1>>(1, 2).dx
                                             : evaluate<bounded>(1, 2).dx);
  journal = openJournal();
  CHECK_GRADIENT(logs);
  CHECK_GRADIENT(logsThenAsks);
  CHECK_GRADIENT(readsAndWrites);
  CHECK_GRADIENT(throughPool);
  CHECK_GRADIENT(serialised<8>);
  CHECK_EXACTLY(interpolates, 0.3, 1.2, 1, 1.0 / 7);
  EXPECT_EQUAL(clad::differentiate(throughPool, "x").execute(2, 3), 9 * 2 + 3);
  EXPECT_EQUAL(clad::differentiate(serialised<8>, "x").execute(2, 3), 12);
  closeJournal(journal);
  return failures;
}
