// What every gradient case would read anyway, after the headers of CUDA.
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

#ifdef GRADCHECK_HOST_PROGRAMS
#include "clad/Runtime/Program/Program.cuh"
#endif
