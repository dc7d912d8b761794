clad_add_library(CladLegalize
  SOURCES
    Converge.cpp
    Deterministic.cpp
    Idioms.cpp
    LocaliseStorage.cpp
    Masks.cpp
    NarrowMoves.cpp
    NarrowSums.cpp
  LIBS CladCanonicalize)
