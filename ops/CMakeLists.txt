stoker_add_part(stoker_ops
  SOURCES elements.cpp field_builder.cpp field_builder_images.cpp filter_rows.cpp geometry.cpp
          host_pass.cpp plan.cpp value_type.cpp
          cast.cpp center_crop.cpp decode.cpp normalize.cpp random_crop.cpp random_flip.cpp
          random_resized_crop.cpp resize.cpp sequence.cpp
  USES stoker_core)
