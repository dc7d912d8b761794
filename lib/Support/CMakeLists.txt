clad_add_library(CladSupport
  SOURCES
    Diagnostics.cpp
    MinCut.cpp
    Options.cpp
  LIBS CladIR)
