foreach(part IR Support Analysis Canonicalize Legalize Differentiator
             Schedule Host Emit Driver Frontend Export)
  add_subdirectory(${part})
endforeach()
