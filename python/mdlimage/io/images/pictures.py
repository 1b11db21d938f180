"""PNG, JPEG and the like, without georeferencing."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.io.images.axes import ArrayFile, Index
from mdlimage.io.images.display import PaletteFile
from mdlimage.io.images.file import Choices, ImageFile
from mdlimage.io.paths import reading

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".avif")


def is_huge(path: str) -> bool:
    """Pillow decodes a picture whole and has a limit on its size, where GDAL reads it by rows."""
    from PIL import Image, UnidentifiedImageError

    with (
        reading(path, PictureFile.kind),
        warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
    ):
        try:
            Image.open(path).close()
        except Image.DecompressionBombWarning, Image.DecompressionBombError:
            return True
        except UnidentifiedImageError:
            raise ValueError("it is damaged, or not what its name says") from None
    return False


def open_picture(path: str, choices: Choices) -> ImageFile:
    file = PictureFile(path, choices)
    return file if file.palette is None else PaletteFile(file, file.palette, choices.palette)


class PictureFile(ArrayFile):
    kind = "a picture"

    def __init__(self, path: str, choices: Choices) -> None:
        super().__init__(path)
        self.palette = None
        with reading(path, self.kind):
            self._whole = array = self._decode()
            self._describe("TYXC", array.shape, array.dtype, choices)
            choices.pick_series([path])
            if self._has_alpha:
                self._tag_alpha(len(self.facts.bands) - 1)
        self._whole = None  # a batch opens all its files first

    def _take(self, index: Index) -> Any:
        if self._whole is None:
            self._whole = self._decode()
        return self._whole[index]

    def _decode(self) -> NDArray[Any]:
        """(frames, rows, columns, samples)."""
        from PIL import Image, ImageSequence

        with Image.open(self._path) as image:
            is_animated = getattr(image, "is_animated", False) and image.format != "MPO"  # whose others are previews
            clear = image.info.get("transparency")
            self._has_alpha = "A" in image.getbands() or (clear is not None and (image.mode != "P" or is_animated))
            if is_animated:
                mode = ("RGB" if image.mode == "P" or image.mode.startswith("RGB") else "L") + "A" * self._has_alpha
                keeps_depth = image.mode.startswith("I")
                self._has_alpha &= not keeps_depth
                frames = [
                    np.array(frame if keeps_depth else frame.convert(mode)) for frame in ImageSequence.Iterator(image)
                ]
            elif image.format == "PNG" and image.mode not in ("P", "1"):
                from imagecodecs import png_decode

                image.verify()
                frames = [png_decode(Path(self._path).read_bytes())]  # Pillow cuts 16-bit colours to 8 bits
            else:
                frames = [np.asarray(image)]
                self._has_alpha = "A" in image.getbands()
                if image.mode == "P":
                    image.apply_transparency()
                    self.palette = np.reshape(image.getpalette("RGBA") or [], (-1, 4))
        return np.stack([np.atleast_3d(frame) for frame in frames])
