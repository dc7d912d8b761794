clad_add_library(CladDriver
  SOURCES
    AroundLoops.cpp
    BindLoops.cpp
    Capture.cpp
    Derivative.cpp
    EndPointers.cpp
    EqualArguments.cpp
    Gradient.cpp
    Large.cpp
    LoopBodies.cpp
    Optimise.cpp
    ParallelLoops.cpp
    Pipeline.cpp
    Remarks.cpp
    Tangent.cpp
    WholeProgram.cpp
  LIBS CladDifferentiator CladEmit CladTransforms)
