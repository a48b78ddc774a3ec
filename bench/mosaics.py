"""Makes 12-megapixel JPEGs, as a phone saves them, by tiling small photos at their own size.

usage: python3 -m bench.mosaics IMAGE_FOLDER OUTPUT_FOLDER [COUNT]

Enlarged photos would have too little detail, and be too quick to decode.
"""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from .harness.dataset import list_images

WIDTH, HEIGHT = 4000, 3000
TILE = (400, 300)


def write_mosaic(photos: list[Path], number: int, folder: Path) -> None:
    choose = random.Random(number).choice
    mosaic = Image.new("RGB", (WIDTH, HEIGHT))
    for top in range(0, HEIGHT, TILE[1]):
        for left in range(0, WIDTH, TILE[0]):
            with Image.open(choose(photos)) as photo:
                mosaic.paste(photo.convert("RGB"), (left, top))
    mosaic.save(folder / f"{number}.jpg", quality=90, subsampling="4:2:0")


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    photos = list_images(Path(sys.argv[1]))
    folder = Path(sys.argv[2], "mosaics")
    folder.mkdir(parents=True)
    count = int(sys.argv[3]) if len(sys.argv) == 4 else 32
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda number: write_mosaic(photos, number, folder), range(count)))


if __name__ == "__main__":
    main()
