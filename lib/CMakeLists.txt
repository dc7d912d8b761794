add_subdirectory(IR)
add_subdirectory(Support)
add_subdirectory(Frontend)
