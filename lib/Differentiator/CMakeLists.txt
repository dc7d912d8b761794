clad_add_library(CladDifferentiator
  SOURCES
    Adjoints.cpp
    DeviceSteps.cpp
    Fusion.cpp
    HostAccesses.cpp
    InKernel.cpp
    Jacobian.cpp
    LoopForms.cpp
    Partials.cpp
    Pressure.cpp
    Reverse.cpp
    Shadows.cpp
    Storage.cpp
    Undo.cpp
  LIBS CladAnalysis)
