foreach(part IR Support Analysis Transforms Differentiator Emit Driver Frontend)
  add_subdirectory(${part})
endforeach()
