clad_add_library(CladSupport SOURCES Diagnostics.cpp Options.cpp LIBS CladIR)
