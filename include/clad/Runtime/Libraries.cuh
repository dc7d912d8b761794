//===- Libraries.cuh - Stand-ins for the file's libraries -------*- C++ -*-===//
//
// The plugin includes this at the end of a file, when it is known which
// libraries that uses. It has no guard, as it may mean more each time.
//
//===----------------------------------------------------------------------===//

#ifdef CUBLAS_API_H_
#include "clad/Runtime/Blas/Blas.cuh"
#endif
#ifdef THRUST_VERSION
#include "clad/Runtime/Thrust/Thrust.cuh"
#endif
