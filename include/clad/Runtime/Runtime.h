//===- Runtime.h - Everything that generated code relies on -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_RUNTIME_H
#define CLAD_RUNTIME_RUNTIME_H

#include "clad/Runtime/Checksums.h"
#include "clad/Runtime/Finite.h"
#include "clad/Runtime/HostTape.h"
#include "clad/Runtime/HostWatch.h"
#include "clad/Runtime/Links.h"
#include "clad/Runtime/Log/Budget.h"
#include "clad/Runtime/Log/Progress.h"
#include "clad/Runtime/Log/Report.h"
#include "clad/Runtime/Objects.h"
#include "clad/Runtime/Owners.h"
#include "clad/Runtime/Scalars.h"
#include "clad/Runtime/Seeds.h"

#ifdef __CUDACC__
#include "clad/Runtime/Device/AliasWatch.cuh"
#include "clad/Runtime/Device/DeviceTape.cuh"
#include "clad/Runtime/Device/ExactSums.cuh"
#include "clad/Runtime/Device/Gates.cuh"
#include "clad/Runtime/Device/InKernel.cuh"
#include "clad/Runtime/Device/Neighbours.cuh"
#include "clad/Runtime/Device/SharedAdjoints.cuh"
#include "clad/Runtime/Device/Shuffles.cuh"
#include "clad/Runtime/Device/TileProducts.cuh"
#include "clad/Runtime/Device/Updates.cuh"
#include "clad/Runtime/Device/Vectors.cuh"
#include "clad/Runtime/Launch/Launch.cuh"
#include "clad/Runtime/Launch/Pools.cuh"

// This takes long to compile, so the plugin includes it where a request needs
// it. It cannot do so in text that has been preprocessed.
#if defined(__CLAD__) && !defined(__CLAD_COMPILING__)
#include "clad/Libraries/StandIns.cuh"
#include "clad/Runtime/Host/Program.cuh"
#ifdef NCCL_H_
#include "clad/Libraries/Messages/NcclCalls.cuh"
#endif
#endif
#endif

#if defined(__CLAD__) && !defined(__CLAD_COMPILING__) && defined(MPI_VERSION)
#include "clad/Libraries/Messages/MpiCalls.h"
#endif

#endif // CLAD_RUNTIME_RUNTIME_H
