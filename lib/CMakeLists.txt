foreach(part IR Support Analysis Canonicalize Legalize Differentiator
             Schedule Host Emit Driver Frontend)
  add_subdirectory(${part})
endforeach()
