clad_add_library(CladIR SOURCES Builder.cpp Fold.cpp IR.cpp Type.cpp)
