# ISA-L, which computes CRC-32C, as the target ISAL::isal. Debian 12 ships no CMake package for it.

find_path(ISAL_INCLUDE_DIR isa-l/crc.h)
find_library(ISAL_LIBRARY isal)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(ISAL REQUIRED_VARS ISAL_LIBRARY ISAL_INCLUDE_DIR)

if(ISAL_FOUND AND NOT TARGET ISAL::isal)
  add_library(ISAL::isal INTERFACE IMPORTED)
  target_include_directories(ISAL::isal INTERFACE ${ISAL_INCLUDE_DIR})
  target_link_libraries(ISAL::isal INTERFACE ${ISAL_LIBRARY})
endif()
