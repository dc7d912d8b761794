clad_add_library(CladCanonicalize
  SOURCES
    BindLaunches.cpp
    DeadCode.cpp
    Detach.cpp
    Exits.cpp
    FixShape.cpp
    ForwardMemory.cpp
    ForwardRows.cpp
    ForwardTiles.cpp
    IndirectCalls.cpp
    Inline.cpp
    Limits.cpp
    Loops.cpp
    PromoteLocals.cpp
    Simplify.cpp
    Slice.cpp
  LIBS CladAnalysis)
