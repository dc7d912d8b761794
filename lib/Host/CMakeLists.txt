# It differentiates the bodies of loops with the driver's pipeline, so these
# libraries depend on each other.
clad_add_library(CladHost
  SOURCES
    AroundLoops.cpp
    BindLoops.cpp
    DeviceSteps.cpp
    EndPointers.cpp
    EqualArguments.cpp
    Flows.cpp
    HostAccesses.cpp
    LoopBodies.cpp
    MessageSteps.cpp
    Owners.cpp
    ParallelLoops.cpp
    ParallelSteps.cpp
    PlainTangent.cpp
    Seeds.cpp
    TangentSteps.cpp
    Textures.cpp
    Twin.cpp
    WholeProgram.cpp
  LIBS CladDifferentiator CladDriver CladEmit)
