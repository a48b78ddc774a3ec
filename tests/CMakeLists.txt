find_package(Catch2 REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Optimising Catch2's macros takes far longer than running them.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

stoker_add_part(stoker_test_support
  SOURCES support/main.cpp support/scratch.cpp
  USES Catch2::Catch2 Threads::Threads)

# Makes the program test_NAME, and the ctest test NAME, which runs all its cases but those tagged
# [gpu]. With GPU, the ctest test NAME_gpu, labelled gpu, runs those. TIMEOUT is in seconds.
function(stoker_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GPU" "TIMEOUT" "FOLDERS;SOURCES;USES")
  if(arg_FOLDERS)
    stoker_sources_in(found ${arg_FOLDERS})
    list(APPEND arg_SOURCES ${found})
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  if(STOKER_SANITIZE)
    math(EXPR arg_TIMEOUT "${arg_TIMEOUT} * 3")
  endif()
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE stoker_test_support stoker_warnings ${arg_USES})

  set(properties TIMEOUT ${arg_TIMEOUT} SKIP_RETURN_CODE 77)
  add_test(NAME ${name} COMMAND test_${name} "~[gpu]~[.]")
  set_tests_properties(${name} PROPERTIES ${properties})
  if(arg_GPU)
    add_test(NAME ${name}_gpu COMMAND test_${name} "[gpu]~[.]")
    set_tests_properties(${name}_gpu PROPERTIES ${properties} LABELS gpu)
  endif()
endfunction()

add_test(NAME public_headers
  COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
          -P ${CMAKE_CURRENT_SOURCE_DIR}/support/public_headers.cmake)
set_tests_properties(public_headers PROPERTIES TIMEOUT 300)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
list(FILTER lists EXCLUDE REGEX "/(fuzz|install/project)/CMakeLists.txt$")
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
