# The yardsticks share no code with Stoker, so that no change to Stoker can move them.
add_library(stoker_yardstick STATIC
  yardsticks/command_line.cpp
  yardsticks/crop_window.cpp
  yardsticks/image_files.cpp
  yardsticks/steady_rate.cpp)
target_compile_features(stoker_yardstick PUBLIC cxx_std_20)
target_include_directories(stoker_yardstick PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(stoker_yardstick PUBLIC fmt::fmt Threads::Threads PRIVATE stoker_warnings)

function(stoker_add_yardstick name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM arg_SOURCES PREPEND yardsticks/)
  add_executable(stoker-yardstick-${name} ${arg_SOURCES})
  target_link_libraries(stoker-yardstick-${name}
    PRIVATE stoker_yardstick stoker_warnings ${arg_LIBRARIES})
endfunction()

stoker_add_yardstick(libjpeg SOURCES libjpeg_main.cpp libjpeg_decoder.cpp LIBRARIES JPEG::JPEG)

add_executable(stoker-png-speed png_speed.cpp)
target_link_libraries(stoker-png-speed PRIVATE stoker_codecs stoker_yardstick stoker_warnings PNG::PNG)

if(STOKER_WITH_CUDA)
  stoker_add_yardstick(link SOURCES link_main.cpp LIBRARIES CUDA::cudart_static)

  # Some toolkits leave nvJPEG out, and NVIDIA's PyPI package has only the versioned library.
  find_path(NVJPEG_INCLUDE_DIR nvjpeg.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(NVJPEG_LIBRARY NAMES nvjpeg libnvjpeg.so.${CUDAToolkit_VERSION_MAJOR}
    HINTS "${CUDAToolkit_LIBRARY_DIR}")
  if(NVJPEG_INCLUDE_DIR AND NVJPEG_LIBRARY)
    stoker_add_yardstick(nvjpeg SOURCES nvjpeg_main.cpp nvjpeg_decoder.cpp
      LIBRARIES "${NVJPEG_LIBRARY}" CUDA::cudart_static)
    target_include_directories(stoker-yardstick-nvjpeg SYSTEM PRIVATE "${NVJPEG_INCLUDE_DIR}")
  else()
    message(STATUS "nvJPEG not found: the benchmark will skip that yardstick")
  endif()
endif()
