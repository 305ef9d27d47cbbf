import cv2
import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from tests.support.datasets import ENCODERS, jpeg, photograph, to_bytes
from tests.support.pictures import picture_of, pixels_of, small_retina
from vcdr_dicom.dicom import syntaxes
from vcdr_dicom.dicom.errors import Unreadable

RGB = small_retina()
DEEP = RGB.astype(np.uint16)
END = b"\xff\xd9"
PROGRESSIVE = jpeg(RGB, 90, cv2.IMWRITE_JPEG_PROGRESSIVE, 1)
STREAMS = {
    **{uid.UID(syntax).name: (syntax, bytes(encode(RGB))) for syntax, (encode, _) in ENCODERS.items()},
    "uncompressed": (uid.ExplicitVRLittleEndian, RGB.tobytes()),
    "progressive": (uid.JPEGBaseline8Bit, PROGRESSIVE),
    "restart markers": (uid.JPEGBaseline8Bit, jpeg(RGB, 90, cv2.IMWRITE_JPEG_RST_INTERVAL, 4)),
    "12-bit JPEG": (uid.JPEGBaseline8Bit, bytes(imagecodecs.jpeg8_encode(DEEP << 4, bitspersample=12))),
    "16-bit JPEG": (uid.JPEGLosslessSV1, bytes(imagecodecs.jpeg8_encode(DEEP << 8, lossless=True, bitspersample=16))),
}
DAMAGE = {
    "half": lambda stream: stream[: len(stream) // 2],
    "nearly whole": lambda stream: stream[: len(stream) * 97 // 100],
    "half, then an end marker": lambda stream: stream[: len(stream) // 2] + END,
    "a lost fragment": lambda stream: stream[: len(stream) // 3] + stream[len(stream) // 2 :],
    "only its start": lambda stream: stream[:20],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("codec", STREAMS)
def test_a_stream_that_is_cut_short_is_an_error(codec, damage):
    syntax, stream = STREAMS[codec]
    assert pixels_of(photograph(RGB, syntax=syntax, stream=stream)).shape == RGB.shape
    with pytest.raises(Unreadable, match=r"cut short|corrupt"):
        picture_of(photograph(RGB, syntax=syntax, stream=DAMAGE[damage](stream))).decode(8)


@pytest.mark.parametrize("end", [b"", END])
@pytest.mark.parametrize("codec", [name for name, (_, stream) in STREAMS.items() if stream.startswith(b"\xff")])
def test_a_stream_whose_second_half_is_zeros_is_an_error(codec, end):
    syntax, stream = STREAMS[codec]
    with pytest.raises(Unreadable, match=r"cut short|corrupt"):
        pixels_of(photograph(RGB, syntax=syntax, stream=stream[: len(stream) // 2].ljust(len(stream), b"\0") + end))


def test_a_progressive_jpeg_that_ends_between_two_scans_is_an_error():
    with pytest.raises(Unreadable, match="scans are missing"):
        pixels_of(photograph(RGB, stream=PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")] + END))


@pytest.mark.parametrize("syntax", [uid.JPEGBaseline8Bit, uid.ImplicitVRLittleEndian, syntaxes.DEFLATED])
@pytest.mark.parametrize("share", [0, 0.002, 0.03, 0.6, 0.99])
def test_a_file_that_is_cut_short_is_an_error(syntax, share):
    data = to_bytes(photograph(RGB, syntax=syntax))
    with pytest.raises(Unreadable):
        pixels_of(data[: int(len(data) * share)])


@pytest.mark.parametrize("codec", STREAMS)
def test_a_header_that_misstates_the_size_is_an_error(codec):
    syntax, stream = STREAMS[codec]
    with pytest.raises(Unreadable):
        pixels_of(photograph(RGB, syntax=syntax, stream=stream, Rows=100))


def test_an_image_without_pixels_is_an_error():
    dataset = photograph(RGB)
    del dataset.PixelData
    with pytest.raises(Unreadable, match="no pixel data"):
        pixels_of(dataset)
