// No derivative needs this file, so it stays as its own compiler made it.
#define POWER 2
#include "device.cuh"
#include "rod.h"

void launchFromElsewhere(double *cell) {
  fill<<<1, 2>>>(cell);
  ++launches();
}
