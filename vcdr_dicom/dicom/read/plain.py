"""A JPEG, PNG or TIFF file as the analysis takes it: upright, as a viewer shows it."""

import io
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from PIL import ExifTags
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from vcdr_dicom.analysis.picture import Picture
from vcdr_dicom.arrays import Pixels
from vcdr_dicom.dicom.errors import Skipped, Unreadable
from vcdr_dicom.dicom.read.cameras import cameras_named
from vcdr_dicom.dicom.read.classify import several_frames
from vcdr_dicom.dicom.read.parsing.limits import MAX_PIXEL_ASPECT, check_object_size, check_picture_size
from vcdr_dicom.dicom.read.pixels.colour import to_rgb
from vcdr_dicom.dicom.read.pixels.content import as_picture
from vcdr_dicom.dicom.read.pixels.decoder import Decoder, Stated, broken, decoded, decoding
from vcdr_dicom.dicom.read.pixels.jpeg import jpeg_decoder
from vcdr_dicom.dicom.read.pixels.jpeg_markers import read_head

_Tag = ExifTags.Base
_Tags: TypeAlias = Mapping[int, Any]
_Contents: TypeAlias = tuple[Decoder, tuple[int, int], _Tags]

_USED_TAGS = (_Tag.Make, _Tag.Model, _Tag.Orientation, _Tag.XResolution, _Tag.YResolution)
_MOST_PAGES_COUNTED = 1000
_JPEG, _PNG, _TIFF = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# For each EXIF orientation: whether to swap the axes, then whether to flip rows and columns.
_TURNS = {2: (0, 0, 1), 3: (0, 1, 1), 4: (0, 1, 0), 5: (1, 0, 0), 6: (1, 0, 1), 7: (1, 1, 1), 8: (1, 1, 0)}


def is_plain_picture(start: bytes) -> bool:
    return start.startswith((_JPEG, _PNG, *_TIFF))


def read_plain_picture(path: Path) -> Picture:
    """The content tells the format, not the name. Raises as `read_picture` does."""
    check_object_size(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(len(_PNG))
    read = _read_jpeg if start.startswith(_JPEG) else _read_png if start == _PNG else _read_tiff
    decoder, size, tags = read(path)
    # Dots an inch across over dots an inch down is a pixel's height over its width.
    across, down = (_number(tags.get(tag)) for tag in (_Tag.XResolution, _Tag.YResolution))
    aspect = across / down if 0 < min(across, down) * MAX_PIXEL_ASPECT >= max(across, down) else 1.0
    if turn := _TURNS.get(int(_number(tags.get(_Tag.Orientation)))):
        decoder = _turned(decoder, size, *turn)
        if turn[0]:
            size, aspect = size[::-1], 1 / aspect
    device = f"{tags.get(_Tag.Make, '')} {tags.get(_Tag.Model, '')}".strip()
    # Pillow reads these tags as Latin-1, though they often hold UTF-8.
    with suppress(UnicodeError):
        device = device.encode("latin-1").decode()
    return replace(as_picture(decoder, size, aspect=aspect, cameras=cameras_named(device)), device=device)


def read_array(samples: Pixels) -> Picture:
    """As a PNG file of the same samples is read."""
    size = (samples.shape[1], samples.shape[0])
    check_picture_size(*size)
    return as_picture(decoded(to_rgb(samples)), size, aspect=1.0, cameras=frozenset())


def _read_jpeg(path: Path) -> _Contents:
    data = path.read_bytes()
    size = read_head(data).size
    check_picture_size(*size)
    decoder = jpeg_decoder(data, Stated(size, is_ycbcr=True))
    with decoding("JPEG"):
        return decoder, size, _tags(JpegImageFile(io.BytesIO(data)))


def _read_png(path: Path) -> _Contents:
    import imagecodecs

    data = path.read_bytes()
    with decoding("PNG"):
        image = PngImageFile(io.BytesIO(data))
        check_picture_size(*image.size)
        if image.n_frames > 1:
            raise Skipped(several_frames(image.n_frames))
        # Pillow would keep only the high byte of a 16-bit sample.
        return decoded(to_rgb(imagecodecs.png_decode(data))), image.size, _tags(image)


def _tags(image: ImageFile) -> _Tags:
    # The base class's method, because PNG's own decodes the pixels again.
    exif = dict(ImageFile.getexif(image))
    density = image.info.get("jfif_density") or image.info.get("dpi") or image.info.get("aspect") or ()
    return dict(zip((_Tag.XResolution, _Tag.YResolution), density, strict=False)) | exif


def _read_tiff(path: Path) -> _Contents:
    import tifffile

    with decoding("TIFF"), tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        size = (page.imagewidth, page.imagelength)
        check_picture_size(*size)
        if (count := sum(other.shape == page.shape for other in islice(tiff.pages, _MOST_PAGES_COUNTED))) > 1:
            raise Skipped(several_frames(count))
        is_plain = page.photometric <= tifffile.PHOTOMETRIC.PALETTE or page.photometric == tifffile.PHOTOMETRIC.YCBCR
        if not is_plain or page.samplesperpixel > 4 or page.imagedepth > 1 or page.bitspersample > 32:
            raise Unreadable("the TIFF file holds no RGB picture: save it as RGB")
        check_picture_size(*(page.tilewidth, page.tilelength) if page.is_tiled else size)
        ends = np.add(page.dataoffsets, page.databytecounts)
        if ends.max() > tiff.filehandle.size or not all(page.databytecounts) or len(ends) < np.prod(page.chunked):
            raise broken("TIFF", "strips are missing")
        samples = page.asarray(maxworkers=1)
        samples = np.moveaxis(samples, 0, -1) if page.axes.startswith("S") else samples
        palette = None if page.colormap is None else to_rgb(page.colormap.T[None])[0]
        # A JPEG inside has come out as RGB already.
        is_ycbcr = page.photometric == tifffile.PHOTOMETRIC.YCBCR and page.compression != tifffile.COMPRESSION.JPEG
        tags = {tag.code: tag.value for tag in page.tags if tag.code in _USED_TAGS}
        return decoded(to_rgb(samples, palette, is_ycbcr=is_ycbcr, bits=page.bitspersample)), size, tags


def _number(value: Any) -> float:
    """0 for a tag that is absent or malformed."""
    try:
        number = value[0] / value[1] if isinstance(value, tuple) else float(value)
    except (TypeError, ValueError, IndexError, ZeroDivisionError):
        return 0
    return number if 0 < number < math.inf else 0


def _turned(decoder: Decoder, size: tuple[int, int], swap: int, flip_rows: int, flip_columns: int) -> Decoder:
    def decode(reduction: int) -> tuple[Pixels, int]:
        # A part-filled last block would become the first, and shift every position.
        pixels, reduction = decoder(math.gcd(reduction, *size))
        pixels = cv2.transpose(pixels) if swap else pixels
        if flip_rows or flip_columns:
            pixels = cv2.flip(pixels, -1 if flip_rows and flip_columns else flip_columns)
        return pixels, reduction

    return decode
