foreach(part IR Support Analysis Transforms Differentiator Emit Driver Frontend)
  add_subdirectory(${part})
endforeach()
target_sources(CladDifferentiator PRIVATE Differentiator/Owners.cpp
  Differentiator/Rules/Checks.cpp Differentiator/Rules/HostOperation.cpp)
