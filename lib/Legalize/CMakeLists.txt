clad_add_library(CladLegalize
  SOURCES
    Contests.cpp
    Converge.cpp
    Deterministic.cpp
    Idioms.cpp
    LocaliseStorage.cpp
    Masks.cpp
    NarrowMoves.cpp
    NarrowSums.cpp
    TwoLaunches.cpp
  LIBS CladCanonicalize)
