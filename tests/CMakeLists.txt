find_package(doctest REQUIRED)

# Optimising test code costs more time than it saves.
add_compile_options(-O0)

add_library(test_main STATIC main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest fmt::fmt)

file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM lists ${CMAKE_CURRENT_LIST_FILE})
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
