//===- Runtime.h - Everything that generated code relies on -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_RUNTIME_H
#define CLAD_RUNTIME_RUNTIME_H

#include "clad/Runtime/Checksums.h"
#include "clad/Runtime/HostTape.h"
#include "clad/Runtime/HostWatch.h"
#include "clad/Runtime/Links.h"
#include "clad/Runtime/Objects.h"
#include "clad/Runtime/Owners.h"
#include "clad/Runtime/Scalars.h"
#include "clad/Runtime/Seeds.h"

#ifdef __CUDACC__
#include "clad/Runtime/AliasWatch.cuh"
#include "clad/Runtime/DeviceTape.cuh"
#include "clad/Runtime/ExactSums.cuh"
#include "clad/Runtime/Gates.cuh"
#include "clad/Runtime/InKernel.cuh"
#include "clad/Runtime/Launch.cuh"
#include "clad/Runtime/Neighbours.cuh"
#include "clad/Runtime/Program/Pools.cuh"
#include "clad/Runtime/SharedAdjoints.cuh"
#include "clad/Runtime/Shuffles.cuh"
#include "clad/Runtime/Updates.cuh"

// This takes long to compile, so the plugin includes it where a request needs
// it. It cannot do so in text that has been preprocessed.
#if defined(__CLAD__) && !defined(__CLAD_COMPILING__)
#include "clad/Runtime/Libraries.cuh"
#include "clad/Runtime/Program/Program.cuh"
#ifdef NCCL_H_
#include "clad/Runtime/Messages/NcclCalls.cuh"
#endif
#endif
#endif

#if defined(__CLAD__) && !defined(__CLAD_COMPILING__) && defined(MPI_VERSION)
#include "clad/Runtime/Messages/MpiCalls.h"
#endif

#endif // CLAD_RUNTIME_RUNTIME_H
