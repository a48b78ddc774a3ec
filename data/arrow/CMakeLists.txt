# The module that reads Parquet and Arrow files. Nothing links it: a process loads it when it first
# meets such a source.

stoker_sources_in(sources .)
add_library(stoker_arrow MODULE ${sources})
target_include_directories(stoker_arrow PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(stoker_arrow PRIVATE stoker_arrow_libraries stoker_warnings)
# Arrow's inline code must stay private, or a pyarrow of another version could be bound to it.
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
target_link_options(stoker_arrow PRIVATE LINKER:--version-script=${symbols})

# In a wheel, the first folder is that of the user's own pyarrow. If that has the same version, the
# process can hold only one of the two, and pyarrow needs its own.
set_target_properties(stoker_arrow PROPERTIES
  INSTALL_RPATH "$<$<BOOL:${SKBUILD}>:$ORIGIN/../../../pyarrow>;$ORIGIN"
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${stoker_modules}
  LINK_DEPENDS ${symbols}
  OUTPUT_NAME arrow
  PREFIX ""
  UNITY_BUILD_BATCH_SIZE 0)

if(STOKER_INSTALL)
  set(destination DESTINATION ${CMAKE_INSTALL_LIBDIR}/${stoker_modules} COMPONENT stoker_runtime)
  install(TARGETS stoker_arrow LIBRARY ${destination})
  # With copies, an install outlives the pyarrow that it was built with.
  if(stoker_pyarrow_files)
    set_property(TARGET stoker_arrow PROPERTY INSTALL_RPATH_USE_LINK_PATH OFF)
    install(FILES ${stoker_pyarrow_files} ${destination})
  endif()
endif()
