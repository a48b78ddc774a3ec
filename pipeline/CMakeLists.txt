stoker_add_part(stoker_pipeline FOLDERS index ops order pixels plan spec USES stoker_base)
