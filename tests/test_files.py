import errno
import os

import msgspec
import pytest

from beliefdrive.errors import InputError
from beliefdrive.files import read_toml, write_atomically


class Tyre(msgspec.Struct, forbid_unknown_fields=True):
    grip: float = 1.0


class Car(msgspec.Struct):
    mass: float
    tyre: Tyre | None = None


def test_toml_saved_on_windows_is_read(tmp_path):
    (tmp_path / "car.toml").write_bytes(b"\xef\xbb\xbfmass = 1447\r\n[tyre]\r\ngrip = 0.7\r\n")
    assert read_toml(tmp_path / "car.toml", Car) == Car(1447.0, Tyre(0.7))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("mass = 1".encode("utf-16"), "not UTF-8"),
        (b"mass = 1,5", "not valid TOML.*line 1"),
        (b"mas = 1", "unknown key 'mas'. The keys are: mass, tyre"),
        (b"mass = 1\n[tyre]\ngrp = 1", "`grp` - at `tyre`"),
        (b"mass = 'heavy'", "got `str` - at `mass`"),
        (b"", "missing required field `mass`"),
    ],
)
def test_toml_mistakes_name_the_file_and_the_cause(tmp_path, content, message):
    if content is not None:
        (tmp_path / "car.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"car.toml.*{message}"):
        read_toml(tmp_path / "car.toml", Car)


def test_writing_makes_folders_and_follows_links(tmp_path):
    target, link = tmp_path / "a/b/model", tmp_path / "latest"
    write_atomically(target, b"old")
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert list(target.parent.iterdir()) == [target]


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    target = tmp_path / "model"
    target.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"Cannot write .*model: No space left"):
        write_atomically(target, b"new")
    assert target.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [target]


def test_a_folder_is_not_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    with pytest.raises(InputError, match="Is a directory"):
        write_atomically(tmp_path / "out", b"new")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
