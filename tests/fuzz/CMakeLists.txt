# Each NAME_fuzz.cpp makes the program fuzz_NAME. With STOKER_FUZZ it is a libFuzzer target, and
# otherwise a quick test on seeded mutations.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)

set(driver write_seeds.cpp)
if(NOT STOKER_FUZZ)
  set(driver quick_main.cpp)
  # The time goes to the library, so optimising the targets would only slow the build.
  add_compile_options(-O0)
endif()
add_library(stoker_fuzz_frame OBJECT fuzz.cpp ${driver} ../support/scratch.cpp)
target_include_directories(stoker_fuzz_frame PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(stoker_fuzz_frame PUBLIC stoker_warnings)

stoker_add_part(stoker_fuzz_images
  SOURCES images.cpp ../data/codecs/pictures.cpp
  USES stoker_codecs stoker_codec_libraries)

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source ${sources})
  string(REGEX REPLACE ".*/(.*)_fuzz.cpp" "fuzz_\\1" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE stoker_fuzz_frame stoker_base ZLIB::ZLIB)

  # A target links only the parts whose headers it includes, so that little is built to run it.
  file(STRINGS ${source} includes REGEX "^#include \"")
  foreach(part pipeline sources codecs shm protocol gpu_collate loader daemon)
    if(includes MATCHES "[\"/]${part}/")
      target_link_libraries(${name} PRIVATE stoker_${part})
    endif()
  endforeach()
  if(includes MATCHES "/(listings|storage)/")
    target_link_libraries(${name} PRIVATE stoker_sources)
  endif()
  if(includes MATCHES "/fuzz/images.hpp")
    target_link_libraries(${name} PRIVATE stoker_fuzz_images)
  endif()
  if(includes MATCHES "/png_fixtures")
    target_link_libraries(${name} PRIVATE stoker_codec_libraries)
  endif()
  if(includes MATCHES "\"workers/")
    target_link_libraries(${name} PRIVATE stoker_worker stoker_pool)
  endif()

  if(STOKER_FUZZ)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 120 LABELS fuzz)
  endif()
endforeach()
