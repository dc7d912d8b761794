clad_add_library(CladDriver
  SOURCES
    Capture.cpp
    Gradient.cpp
    Optimise.cpp
    Pipeline.cpp
    WholeProgram.cpp
  LIBS CladDifferentiator CladEmit CladTransforms)
