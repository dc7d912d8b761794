clad_add_library(CladDriver
  SOURCES
    Derivative.cpp
    Gradient.cpp
    Output.cpp
    PassRunner.cpp
    Pipeline.cpp
    Refusals.cpp
    Remarks.cpp
  LIBS CladDifferentiator CladEmit CladHost CladLegalize CladSchedule)
