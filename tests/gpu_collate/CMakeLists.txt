stoker_add_part(stoker_test_device
  SOURCES emulated_png.cpp fake_device.cpp jpeg_fixtures.cpp png_fixtures.cpp
  USES stoker_test_samples Deflate::deflate)
# These run kernels on the CPU.
set_source_files_properties(
  emulated_png.cpp fake_device.cpp jpeg_fixtures.cpp jpeg_stages_test.cpp png_fixtures.cpp
  PROPERTIES COMPILE_OPTIONS -O1)
stoker_add_test(jpeg_stages SOURCES jpeg_stages_test.cpp USES stoker_test_device)

set(sources backend_test.cpp jpeg_loader_test.cpp kernel_timer_test.cpp png_loader_test.cpp
  png_stages_test.cpp shapes_loader_test.cpp who_decodes_test.cpp)
if(NOT STOKER_WITH_CUDA)
  stoker_add_test(gpu_collate SOURCES ${sources} USES stoker_test_device)
  return()
endif()

stoker_add_test(gpu_collate GPU
  SOURCES ${sources} cuda_test.cpp png_timing_test.cpp slow_kernel.cu
  USES stoker_test_device CUDA::cudart_static)

# The linker takes these kernels before those in the library.
stoker_add_test(foreign_code GPU
  SOURCES foreign_code_test.cpp ${PROJECT_SOURCE_DIR}/gpu_collate/collate/kernels.cu
  USES stoker_test_samples CUDA::cudart_static)
set_target_properties(test_foreign_code PROPERTIES CUDA_ARCHITECTURES 75-real)

foreach(driver counting_driver failing_driver)
  add_library(${driver} MODULE ${driver}.cpp)
  target_link_libraries(${driver} PRIVATE stoker_warnings)
  set_target_properties(${driver} PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${driver})
endforeach()
