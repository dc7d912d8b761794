#define PREFIX_CUH
#pragma clang system_header

#include "gradients.cuh"

inline double square(double x) { return x * x; }
static const auto early = clad::gradient(square);
__managed__ double at = 3;
