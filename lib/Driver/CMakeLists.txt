clad_add_library(CladDriver
  SOURCES
    Capture.cpp
    Derivative.cpp
    EndPointers.cpp
    EqualArguments.cpp
    Gradient.cpp
    Large.cpp
    Optimise.cpp
    Pipeline.cpp
    Remarks.cpp
    Tangent.cpp
    WholeProgram.cpp
  LIBS CladDifferentiator CladEmit CladTransforms)
