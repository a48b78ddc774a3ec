stoker_add_part(stoker_pipeline FOLDERS index ops order pixels plan spec packing USES stoker_base)
if(STOKER_SANITIZE)  # Such a build is unoptimised, and these would take most of its tests' time.
  set_property(SOURCE pixels/filter_rows.cpp pixels/host_effects.cpp pixels/host_pass.cpp
    PROPERTY COMPILE_OPTIONS -O1)
endif()
