clad_add_library(CladDriver
  SOURCES
    Derivative.cpp
    Gradient.cpp
    Large.cpp
    Optimise.cpp
    Pipeline.cpp
    Remarks.cpp
    Tangent.cpp
  LIBS CladDifferentiator CladEmit CladHost CladLegalize CladSchedule)
