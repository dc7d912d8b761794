// What the tests of a folder would each read, after the headers of CUDA.
#ifdef PRECOMPILE_THRUST
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/inner_product.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "gradcheck.h"

#ifndef PRECOMPILE_KERNELS
#include "clad/Runtime/Host/Program.cuh"
#endif
#ifdef PRECOMPILE_THRUST
#include "clad/Libraries/StandIns.cuh"
#endif
