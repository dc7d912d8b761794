//===- StandIns.cuh - Stand-ins for the file's libraries --------*- C++ -*-===//
//
// The plugin includes this at the end of a file, when it is known which
// libraries that uses. It has no guard, as it may mean more each time.
//
//===----------------------------------------------------------------------===//

#if defined(KOKKOS_CORE_HPP) && defined(__CLAD_COMPILING__)
#include "clad/Libraries/Kokkos/Kokkos.h"
#endif

#ifdef __CUDA__
#include "clad/Libraries/Cuda/Arrays.cuh"
#include "clad/Libraries/Cuda/Textures.cuh"
#if defined(__CUDA_MMA_H__) && (!defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700)
#include "clad/Libraries/Cuda/Tiles.cuh"
#endif
#ifdef CUBLAS_API_H_
#include "clad/Libraries/Blas/Blas.cuh"
#endif
#ifdef CUSOLVERDN_H_
#include "clad/Libraries/Blas/Solver.cuh"
#endif
#ifdef _CUFFT_H_
#include "clad/Libraries/Fourier/Fourier.cuh"
#endif
#ifdef CUSPARSE_H_
#include "clad/Libraries/Sparse/Sparse.cuh"
#endif
#endif

// The first of these comes with the algorithms of Thrust's CUDA back end.
#if defined(__CUDA__) && defined(THRUST_CDP_DISPATCH) &&                       \
    !defined(THRUST_WRAPPED_NAMESPACE) && !defined(CUB_WRAPPED_NAMESPACE)
#include "clad/Libraries/Thrust/Cub.cuh"
#include "clad/Libraries/Thrust/Thrust.cuh"
#elif defined(CLAD_DETAIL_HAS_CUB_ALGORITHMS) && !defined(CUB_WRAPPED_NAMESPACE)
#include "clad/Libraries/Thrust/Cub.cuh"
#endif
