import io
import json

import numpy as np
from PIL import Image

from tests.cli.inputs import write_files
from tests.python.package import st

WIDTH, HEIGHT = 40, 30
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
"""What stores an upright picture so that this orientation shows it upright again."""


def picture(width=WIDTH, height=HEIGHT, box=None, orientation=None, kind="PNG"):
    """Black, with a white box. With an orientation, it looks so once it is upright."""
    image = Image.new("L", (width, height))
    if box:
        image.paste(255, box)
    exif, file = Image.Exif(), io.BytesIO()
    if orientation:
        image, exif[0x0112] = image.transpose(TURNS[orientation]), orientation
    image.save(file, kind, exif=exif)
    return file.getvalue()


def write_coco(folder, annotations=(), images=None, files=None, **more):
    """By default there is one image, 0.png, and every annotation is in it."""
    images = images or [{"id": 0, "file_name": "0.png", "width": WIDTH, "height": HEIGHT}]
    defaults = {"image_id": 0, "category_id": 1, "bbox": [1, 2, 3, 4]}
    whole = {"images": images, "annotations": [defaults | each for each in annotations], **more}
    files = {"0.png": picture()} if files is None else files
    return write_files(folder, files | {"coco.json": json.dumps(whole).encode()}) / "coco.json"


def objects(source, boxes="boxes", labels="labels", image="image", exif=False, **as_boxes):
    return (
        st.Pipeline(source)
        .field("image", st.DecodeImage("gray", exif=exif), st.PadImage(), from_=image)
        .field("boxes", st.AsBoxes(**as_boxes), st.Pad(), from_=boxes, follow="image")
        .field("labels", st.Pad(), from_=labels, follow="boxes")
    )


def rows_of(pipeline, size=64):
    """Each sample's fields, without their padding."""
    with st.Loader(pipeline.batch(size), workers=1, device="cpu") as loader:
        batch = next(loader.epoch(0))
        names = [name for name in batch.fields if not name.endswith(("_length", "_size"))]
        fields = {name: (batch.to_host(name), batch.row_shapes(name)) for name in names}
        return [
            {
                name: whole[(row, *map(slice, shapes[row]))]
                for name, (whole, shapes) in fields.items()
            }
            for row in range(batch.size)
        ]


def box_of(pixels):
    rows, columns = np.nonzero(np.squeeze(pixels))
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
