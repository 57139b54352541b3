"""The mapping file, which says where a user's log keeps each channel."""

import math

import msgspec

from beliefdrive.errors import InputError
from beliefdrive.files import PathLike, read_toml
from beliefdrive.logs.log import fold


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where one channel comes from: channel = column · scale + offset."""

    column: str
    scale: float = 1.0
    offset: float = 0.0


class MappingFile(msgspec.Struct, forbid_unknown_fields=True):
    """Channels have their own table, so that no channel's name can collide with a setting of the file."""

    channels: dict[str, object]


def read_mapping(path: PathLike) -> dict[str, Source]:
    """The source of each channel that the file names. A bare string stands for `{ column = ... }`."""
    sources: dict[str, Source] = {}
    # Entries are converted one by one because msgspec's messages leave out the keys of a dict.
    for name, entry in read_toml(path, MappingFile).channels.items():
        try:
            source = Source(entry) if isinstance(entry, str) else msgspec.convert(entry, Source)
        except msgspec.ValidationError as error:
            raise InputError(
                f"{path}, channel '{name}': {str(error).replace('`$.', '`')}. "
                f"Give a column's name, or a table with the keys: {', '.join(Source.__struct_fields__)}."
            ) from error
        if not (math.isfinite(source.scale) and math.isfinite(source.offset)) or source.scale == 0:
            raise InputError(f"{path}, channel '{name}': scale and offset must be finite, and scale not 0.")
        if fold(name) in sources:
            raise InputError(f"{path} names the channel '{name}' twice, letter case aside.")
        sources[fold(name)] = source
    return sources
