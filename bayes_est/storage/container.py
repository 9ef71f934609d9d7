"""The netCDF file itself: its format version, its checksum, and its groups."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
import xarray as xr

from bayes_est.errors import BayesEstError
from bayes_est.runtime.atomic import replacing
from bayes_est.runtime.paths import expand_home
from bayes_est.version import __version__

FORMAT_VERSION = 1
VERSION_ATTRIBUTE = "bayes_est_format_version"
OWN_GROUP = "bayes_est"
LIBRARIES = ("pymc", "pytensor", "nutpie", "arviz", "numpy")
DIGEST_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Contents:
    """What a file holds."""

    posterior: xr.Dataset
    sample_stats: xr.Dataset
    record: Mapping[str, Any]
    """Whatever is not an array, as JSON values."""
    arrays: Mapping[str, np.ndarray]


def write_contents(contents: Contents, path: str | os.PathLike[str]) -> None:
    """Write the groups, and after them their SHA-256, where netCDF's readers do not look."""
    record = np.frombuffer(json.dumps(contents.record, allow_nan=False).encode(), np.uint8)
    own = {
        name: ([f"{name}_dim_{axis}" for axis in range(array.ndim)], array)
        for name, array in {"record": record, **contents.arrays}.items()
    }
    versions = {f"{name}_version": version(name) for name in LIBRARIES}
    attributes = {VERSION_ATTRIBUTE: FORMAT_VERSION, "bayes_est_version": __version__, **versions}
    groups = {
        "/": xr.Dataset(attrs=attributes),
        "posterior": contents.posterior,
        "sample_stats": contents.sample_stats,
        OWN_GROUP: xr.Dataset(own),
    }
    # Built in memory, since HDF5 does not survive a write that fails on a full disk.
    image = bytes(xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))
    with replacing(path) as scratch, scratch.open("wb") as stream:
        stream.write(image)
        stream.write(hashlib.sha256(image).digest())


def read_contents(path: str | os.PathLike[str]) -> Contents:
    """Read a whole file into memory, and close it."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise BayesEstError(f"path must be the name of a saved fit; got {path!r}.")
    try:
        with Path(expand_home(path)).open("rb") as stream:
            _check_version(stream, path)
            stream.seek(0)
            image = stream.read()
    except OSError as error:
        raise BayesEstError(
            f"Cannot read {str(path)!r}: {error.strerror or error}. Give the path of a saved fit."
        ) from None
    # HDF5 passes damaged numbers on as they are, and can loop for ever on a damaged heap.
    if hashlib.sha256(memoryview(image)[:-DIGEST_BYTES]).digest() != image[-DIGEST_BYTES:]:
        raise damaged(path, "its checksum does not match, so it has changed since it was saved")
    with xr.open_datatree(io.BytesIO(image), engine="h5netcdf") as tree:
        names = "posterior", "sample_stats", OWN_GROUP
        posterior, stats, own = (tree[name].to_dataset().load() for name in names)
    arrays = {str(name): variable.to_numpy() for name, variable in own.items()}
    return Contents(posterior, stats, json.loads(arrays.pop("record").tobytes()), arrays)


def damaged(path: object, how: str) -> BayesEstError:
    """The error for a saved fit that cannot be used."""
    return BayesEstError(
        f"The file {str(path)!r} is damaged: {how}. Restore a copy, or fit and save again."
    )


def _check_version(stream: BinaryIO, path: object) -> None:
    try:
        with h5py.File(stream, "r") as file:
            found = np.squeeze(file.attrs.get(VERSION_ATTRIBUTE, ""))[()]
    except (OSError, KeyError, ValueError, RuntimeError, OverflowError):
        raise BayesEstError(
            f"The file {str(path)!r} is damaged, or is not a saved fit: it cannot be read as "
            "netCDF-4. Give a file that fit.save or --save wrote."
        ) from None
    if not isinstance(found, np.integer):
        raise BayesEstError(
            f"The file {str(path)!r} is not a saved fit: it has no format version of bayes_est. "
            "Open it with arviz.from_netcdf, or give a file that fit.save or --save wrote."
        )
    if found > FORMAT_VERSION:
        raise BayesEstError(
            f"The file {str(path)!r} has format version {found}, which is newer than the version "
            f"{FORMAT_VERSION} that bayes_est {__version__} reads. Upgrade bayes_est."
        )
