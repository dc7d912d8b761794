// What each batch would read, after the headers of CUDA.
#include <memory>
#include <vector>

#include "clad/Differentiator/Differentiator.h"

#ifdef PRECOMPILE_PROGRAMS
#include "clad/Runtime/Program/Program.cuh"
#include "clad/Runtime/TangentProgram.cuh"
#endif
