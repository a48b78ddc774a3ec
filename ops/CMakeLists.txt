stoker_add_part(stoker_ops
  SOURCES field_builder.cpp filter_rows.cpp geometry.cpp host_pass.cpp plan.cpp
          center_crop.cpp decode_image.cpp normalize.cpp random_crop.cpp random_flip.cpp
          random_resized_crop.cpp resize.cpp
  USES stoker_core)
