stoker_add_part(stoker_pipeline FOLDERS index ops order pixels plan spec packing USES stoker_base)
