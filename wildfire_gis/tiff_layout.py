"""The byte layout of a cloud-optimised GeoTIFF: the directories, then the blocks from the smallest overview up."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from wildfire_gis.arrays import Array

SUBFILE_TYPE, IMAGE_WIDTH, IMAGE_LENGTH, TILE_OFFSETS, TILE_BYTE_COUNTS = 254, 256, 257, 324, 325
# Sample size, compression, colour model, sample count, interleaving, predictor, palette, block size, extra samples,
# sample format and nodata. The other tags describe the dataset, and belong to the first directory alone.
OVERVIEW_TAGS = {258, 259, 262, 277, 284, 317, 320, 322, 323, 338, 339, 42113}
LONG, LONG8 = 4, 16
FIELD_TYPE_BYTES = {1: 1, 2: 1, 3: 2, LONG: 4, 5: 8, 7: 1, 12: 8}
BLOCK_FRAME_BYTES = 8  # each block is preceded by its size and followed by a copy of its last four bytes
MAX_CLASSIC_BYTES = 2**32 - 1
# By this text after the header, GDAL recognises the layout.
STRUCTURAL_METADATA = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)


class Field(NamedTuple):
    """The value of one TIFF tag."""

    field_type: int
    value_count: int
    data: bytes


class Image(NamedTuple):
    """The full-resolution raster, or one overview."""

    shape: tuple[int, int]
    block_sizes: Array  # compressed bytes, ordered by band, row and column
    blocks: Iterable[bytes]  # in the same order


class _Variant(NamedTuple):
    signature: bytes
    entry_count_format: str
    offset_format: str
    offset_type: int


CLASSIC = _Variant(b"II*\0", "<H", "<I", LONG)
BIG = _Variant(b"II+\0\x08\0\0\0", "<Q", "<Q", LONG8)


def parse_fields(tiff: bytes) -> dict[int, Field]:
    """Return the tags of the first directory of a little-endian classic TIFF."""
    (directory_offset,) = struct.unpack_from("<I", tiff, 4)
    (entry_count,) = struct.unpack_from("<H", tiff, directory_offset)
    fields = {}
    for index in range(entry_count):
        entry_offset = directory_offset + 2 + 12 * index
        tag, field_type, value_count, data_offset = struct.unpack_from("<HHII", tiff, entry_offset)
        size = value_count * FIELD_TYPE_BYTES[field_type]
        start = data_offset if size > 4 else entry_offset + 8
        fields[tag] = Field(field_type, value_count, tiff[start : start + size])
    return fields


def write_layout(file: BinaryIO, fields: dict[int, Field], images: Sequence[Image]) -> None:
    """Write `images`, from full resolution down, with the tags `fields`. A file over 4 GiB is a BigTIFF."""
    data_bytes = sum(_count_data_bytes(image) for image in images)
    header_bytes = len(_pack_header(CLASSIC, fields, images, 0))
    variant = CLASSIC if header_bytes + data_bytes <= MAX_CLASSIC_BYTES else BIG
    # The header's length does not depend on the offsets in it.
    file.write(_pack_header(variant, fields, images, len(_pack_header(variant, fields, images, 0))))
    for image in reversed(images):
        file.writelines(struct.pack("<I", len(block)) + block + block[-4:] for block in image.blocks)


def _count_data_bytes(image: Image) -> int:
    return int(image.block_sizes.sum()) + BLOCK_FRAME_BYTES * len(image.block_sizes)


def _pack_integers(values: Array | list[int], field_type: int = LONG) -> Field:
    return Field(field_type, len(values), np.asarray(values).astype("<u8" if field_type == LONG8 else "<u4").tobytes())


def _iter_directories(
    variant: _Variant, fields: dict[int, Field], images: Sequence[Image], data_offset: int
) -> Iterator[dict[int, Field]]:
    overview_fields = {tag: fields[tag] for tag in OVERVIEW_TAGS & fields.keys()} | {SUBFILE_TYPE: _pack_integers([1])}
    for level, image in enumerate(images):
        image_offset = data_offset + sum(_count_data_bytes(overview) for overview in images[level + 1 :])
        block_ends = image_offset + np.cumsum(image.block_sizes + BLOCK_FRAME_BYTES) - BLOCK_FRAME_BYTES // 2
        yield (overview_fields if level else fields) | {
            IMAGE_LENGTH: _pack_integers([image.shape[0]]),
            IMAGE_WIDTH: _pack_integers([image.shape[1]]),
            TILE_OFFSETS: _pack_integers(block_ends - image.block_sizes, variant.offset_type),
            TILE_BYTE_COUNTS: _pack_integers(image.block_sizes),
        }


def _pack_header(variant: _Variant, fields: dict[int, Field], images: Sequence[Image], data_offset: int) -> bytes:
    """Return everything before the blocks: the signature, the directories, and the values too long for an entry."""
    offset = struct.Struct(variant.offset_format)
    entry_count = struct.Struct(variant.entry_count_format)
    directories = list(_iter_directories(variant, fields, images, data_offset))
    sizes = [entry_count.size + len(directory) * (4 + 2 * offset.size) + offset.size for directory in directories]
    layout_text = _pad_to_word(
        b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n" % len(STRUCTURAL_METADATA) + STRUCTURAL_METADATA
    )
    first_directory_offset = len(variant.signature) + offset.size + len(layout_text)
    header = bytearray(variant.signature + offset.pack(first_directory_offset) + layout_text)
    long_values = bytearray()
    long_values_offset = first_directory_offset + sum(sizes)
    for directory in directories:
        header += entry_count.pack(len(directory))
        for tag, field in sorted(directory.items()):
            header += struct.pack("<HH", tag, field.field_type) + offset.pack(field.value_count)
            if len(field.data) <= offset.size:
                header += field.data.ljust(offset.size, b"\0")
            else:
                header += offset.pack(long_values_offset + len(long_values))
                long_values += _pad_to_word(field.data)
        header += offset.pack(0 if directory is directories[-1] else len(header) + offset.size)
    return bytes(header + long_values)


def _pad_to_word(data: bytes) -> bytes:
    return data + bytes(len(data) % 2)
