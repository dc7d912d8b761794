// What each batch would read, after the headers of CUDA.
#include <memory>
#include <vector>

#ifdef PRECOMPILE_KERNELS
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#include "clad/Differentiator/Differentiator.h"

#ifdef PRECOMPILE_PROGRAMS
#include "clad/Runtime/Host/Program.cuh"
#include "clad/Runtime/Host/TangentProgram.cuh"
#endif
