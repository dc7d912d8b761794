clad_add_library(CladIR SOURCES
  Builder.cpp
  Fold.cpp
  IR.cpp
  Lexer.cpp
  Parser.cpp
  Printer.cpp
  Syntax.cpp
  Type.cpp
  Verifier.cpp)
