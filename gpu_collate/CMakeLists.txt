stoker_add_part(stoker_gpu_collate FOLDERS collate decode jpeg png USES stoker_shm)

if(STOKER_WITH_CUDA)
  file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cu)
  # CMake 3.31 and later would join these too, and they gain nothing by it.
  set_property(SOURCE ${kernels} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(stoker_gpu_collate PRIVATE
    ${kernels} device/cuda_device.cpp device/driver.cpp device/trace.cpp)
  target_link_libraries(stoker_gpu_collate PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
  target_sources(stoker_gpu_collate PRIVATE device/no_cuda.cpp)
endif()
