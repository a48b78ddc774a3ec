# The Python package. A build leaves one that can be imported in python/stoker.

# What was found for another interpreter is of no use.
if(DEFINED STOKER_PYTHON_FOUND_FOR AND NOT STOKER_PYTHON_FOUND_FOR STREQUAL "${Python_EXECUTABLE}")
  get_cmake_property(found CACHE_VARIABLES)
  list(FILTER found INCLUDE REGEX "^(_Python_|nanobind_DIR$)")
  foreach(variable ${found})
    unset(${variable} CACHE)
  endforeach()
endif()
set(STOKER_PYTHON_FOUND_FOR "${Python_EXECUTABLE}" CACHE INTERNAL "")

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG HINTS ${nanobind_folder})
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "STOKER_BUILD_PYTHON needs nanobind: "
                      "${Python_EXECUTABLE} -m pip install nanobind")
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/stoker)

nanobind_add_module(stoker_python NB_SUPPRESS_WARNINGS NB_DOMAIN stoker
  binding/batch.cpp binding/capsule.cpp binding/catalog.cpp binding/gil.cpp binding/item_queue.cpp
  binding/loader.cpp binding/module.cpp binding/pipeline.cpp binding/records.cpp
  binding/source_reader.cpp binding/stream_packer.cpp binding/values.cpp)
target_link_libraries(stoker_python PRIVATE stoker stoker_warnings)
set_target_properties(stoker_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib
  UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS stoker_python LIBRARY DESTINATION . COMPONENT stoker_python EXCLUDE_FROM_ALL)

# nanobind has its own way to compile all its sources at once. Some older releases break it.
get_target_property(runtime stoker_python LINK_LIBRARIES)
list(FILTER runtime INCLUDE REGEX ^nanobind-static)
set_target_properties(${runtime} PROPERTIES UNITY_BUILD OFF)
if(nanobind_VERSION VERSION_GREATER_EQUAL 3.1)
  set_target_properties(${runtime} PROPERTIES SOURCES ${NB_DIR}/src/nb_combined.cpp)
endif()

add_subdirectory(worker)

# Rewrites stoker/_catalog.pyi in the source tree, after a change to a source or an op.
add_custom_target(stubs
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}
          ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/write_stubs.py
  DEPENDS stoker_python)

# Links, so that an edit needs no build. A wheel has the files themselves, and the programs.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/stoker
     stoker/*.py stoker/*.pyi stoker/py.typed)
foreach(file ${files})
  get_filename_component(folder ${package}/${file} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/stoker/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
