stoker_add_part(stoker_datasets
  SOURCES image_folder.cpp image_tree.cpp source.cpp storage.cpp value.cpp
  USES stoker_core)
