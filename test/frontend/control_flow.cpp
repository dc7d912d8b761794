// Every kind of branch, loop and jump.
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "Inputs/check.h"

double earlyReturns(double x, double y) {
  if (x < 0)
    return x * y;
  for (int i = 0; i < 5; ++i) {
    x *= 1.3;
    if (x > 1.5)
      return x * x * y;
  }
  return sin(x) + y;
}

double nestedJumps(double x, double y) {
  double sum = 0;
  for (int i = 0; i < 6; ++i) {
    if (i == 1)
      continue;
    for (int j = 0;; ++j) {
      if (j > i)
        break;
      if ((i + j) % 3 == 0)
        continue;
      sum = sum * 0.5 + x * j + y;
    }
    if (sum > 5)
      break;
  }
  return sum;
}

double doWhile(double x, double y) {
  int n = 0;
  do {
    if (++n == 2)
      continue;
    x = sin(x) * y;
  } while (n < 4);
  do {
    if (x > 0)
      break;
    x *= x;
  } while (0);
  return x;
}

double conditionVariables(double x, double y) {
  int left = 4;
  while (int step = left--)
    x += sin(x * step) * y;
  for (int i = 3; int k = i; --i) {
    if (k == 2)
      continue;
    x *= 0.3 * k;
  }
  if (double z = x * y; z > 0)
    return z;
  else
    return z * z;
}

double switches(double x, double y) {
  for (int i = 0; i < 9; ++i) {
    switch (i) {
    case 0:
    case 5:
      x += y;
      [[fallthrough]];
    default:
      x = sin(x);
      if (i == 5)
        break;
      [[fallthrough]];
    case 1:
      double kept;
      kept = x * y;
      y += kept;
      break;
    case 2: {
      y = cos(y);
      continue;
    }
    case 6 ... 7:
      kept = y;
      x *= kept;
      if (i == 7)
        return x;
    }
    x += 0.1 * y;
  }
  return y;
}

double switchWithoutDefault(double x, double y) {
  enum class Side : char { Left, Right, Far };
  switch (Side s = x < 0 ? Side::Left : x < 1 ? Side::Right : Side::Far; s) {
  case Side::Left:
    return x * y;
  case Side::Right:
    y *= y;
    break;
  case Side::Far:;
  }
  return x + y;
}

double shortCircuits(double x, double y) {
  bool a = x > 1 && (y *= x) > 0;
  bool b = x > 0 || (y = y * y) > 100;
  return a + 2 * b + y;
}

double conditionalLvalues(double x, double y) {
  (x > y ? x : y) *= x;
  double &smaller = x < y ? x : y;
  smaller = exp(smaller);
  int zero = 0;
  return (zero ?: 3) * x * y;
}

double rangeFor(double x, double y) {
  double values[] = {x, y, x * y};
  for (double &v : values)
    v *= y;
  double product = 1;
  for (double v : values)
    product *= 1 + v;
  return product;
}

double statementExpressions(double x, double y) {
  return y * ({
           double t = x;
           for (int i = 0; i < 2; ++i)
             t *= x;
           t + y;
         });
}

double commaAndChains(double x, double y) {
  double a, b;
  a = b = x * y;
  a = (b *= a, b + x);
  ++a *= y;
  return a-- * b + x++;
}

static double power(double base, int n) {
  return n == 0 ? 1 : base * power(base, n - 1);
}
static double odd(double v, int n);
static double even(double v, int n) { return n ? odd(sin(v), n - 1) : v; }
static double odd(double v, int n) { return n ? even(v * v, n - 1) : -v; }
double recursion(double x, double y) { return power(x, 4) * even(y, 5); }

double unusedLabel(double x, double y) {
[[maybe_unused]] start:
  return x * y;
}

double jumpsOut(double x, double y) {
  double s = x;
  for (int i = 0; i < 5; i++)
    for (int j = 0; j < 5; j++) {
      s = sin(s * y);
      if (i + j > 3)
        goto done;
    }
  s *= 2;
done:
  return s * x;
}

double jumpsBack(double x, double y) {
  int i = 0;
again:
  x = sin(x * y);
  if (++i < 3)
    goto again;
  return x;
}

double jumpsOver(double x, double y) {
  if (x > 1)
    goto late;
  if (x < 0)
    goto done;
  double t;
  t = x * y;
  x = sin(t);
late:
  t = x * x;
  y *= t;
done:
  return x * y;
}

int main() {
  CHECK_GRADIENT(jumpsOut);
  CHECK_GRADIENT(jumpsBack);
  CHECK_GRADIENT(jumpsOver);
  CHECK_GRADIENT(earlyReturns);
  CHECK_GRADIENT(nestedJumps);
  CHECK_GRADIENT(doWhile);
  CHECK_GRADIENT(conditionVariables);
  CHECK_GRADIENT(switches);
  CHECK_GRADIENT(switchWithoutDefault);
  CHECK_GRADIENT(shortCircuits);
  CHECK_GRADIENT(conditionalLvalues);
  CHECK_GRADIENT(rangeFor);
  CHECK_GRADIENT(statementExpressions);
  CHECK_GRADIENT(commaAndChains);
  CHECK_GRADIENT(recursion);
  CHECK_GRADIENT(unusedLabel);
  return failures;
}
