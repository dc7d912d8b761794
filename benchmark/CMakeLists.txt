# All workloads in one program, for the tests. run.py builds each on its own.

set(CLAD_BENCHMARK_WORKLOADS "" CACHE STRING
    "The workloads to build into clad-benchmark, as a list (default: all)")

file(GLOB harness CONFIGURE_DEPENDS harness/*.cpp harness/*.cu)
file(GLOB_RECURSE workloads CONFIGURE_DEPENDS applications/*.cu kernels/*.cu)
if(CLAD_BENCHMARK_WORKLOADS)
  list(JOIN CLAD_BENCHMARK_WORKLOADS "|" names)
  list(FILTER workloads INCLUDE REGEX "/(${names})\\.cu$")
endif()

# Nothing times it, and optimising its host code takes long.
clad_add_cuda_program(clad-benchmark SOURCES ${harness} ${workloads}
  OPTIONS -Xarch_host -O0)
