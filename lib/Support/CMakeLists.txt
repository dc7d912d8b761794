clad_add_library(CladSupport
  SOURCES
    CompileCommands.cpp
    Diagnostics.cpp
    MinCut.cpp
    Options.cpp
  LIBS CladIR)
