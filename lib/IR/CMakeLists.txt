clad_add_library(CladIR SOURCES
  Builder.cpp
  Fold.cpp
  IR.cpp
  Printer.cpp
  Syntax.cpp
  Type.cpp
  Verifier.cpp)
