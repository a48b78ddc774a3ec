stoker_add_test(pipeline FOLDERS . USES stoker_pipeline)
