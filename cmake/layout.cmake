# Where the library and the programs lie, built and installed. Each finds the others by a relative
# path, so that the whole can be moved.

set(outputs ${PROJECT_BINARY_DIR})
get_property(several_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(several_configurations)
  string(APPEND outputs /$<CONFIG>)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${outputs}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${outputs}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# Dependencies from outside the system's folders must be found after the install too.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Modules that are loaded on demand lie in this folder beside the library.
set(stoker_modules stoker-${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(stoker_lib_to_bin ../bin)
set(stoker_bin_to_lib ../lib)
if(STOKER_INSTALL)
  include(GNUInstallDirs)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_BINDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
             OUTPUT_VARIABLE stoker_lib_to_bin)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
             OUTPUT_VARIABLE stoker_bin_to_lib)
endif()
