"""Model files: one zip of a JSON card and numpy arrays. Opening one never runs code from it."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobula.errors import InputError
from lobula.io.atomic import write_atomically
from lobula.models.card import ModelCard
from lobula.models.layers import LAYER_KINDS, Convolution, Layer, Network

__all__ = ["Model", "load_model", "save_model"]

FORMAT = "lobula-model"
FORMAT_VERSION = 2  # The newest that can be read.
MODEL_SUFFIX = ".lobula-model"
MAX_UNPACKED_BYTES = 500_000_000

_CARD_FILE = "card.json"
_KIND_NAMES = {kind: name for name, kind in LAYER_KINDS.items()}
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    KeyError,
    OSError,  # a damaged directory makes zipfile seek outside the file
    RuntimeError,  # encrypted, an unknown compression, or nested too deeply
    TypeError,
    ValueError,
)


@dataclass(frozen=True, eq=False)
class Model:
    """The contents of a model file.

    Attributes
    ----------
    card : ModelCard
        The model's metadata.
    networks : dict of str to Network
        The named networks.
    arrays : dict of str to ndarray
        Named arrays outside any network.
    format_version : int
        2 if the model has parts that a reader of format 1 would silently ignore, else 1.
    """

    card: ModelCard
    networks: dict[str, Network] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)  # numbers outside any network
    format_version: int = 1


def save_model(path: str | PathLike[str], model: Model) -> None:
    """Write a model file atomically.

    Equal models give identical bytes. Convolution weights are rounded to float16.

    Parameters
    ----------
    path : str or path-like
        The file to write, by convention with the suffix ``.lobula-model``.
    model : Model
        The card, networks and arrays to store.

    Raises
    ------
    ValueError
        If an array or the card holds a number that is not finite.
    OSError
        If `path` cannot be written.
    """
    arrays: list[NDArray[Any]] = []
    record = {
        "format": FORMAT,
        "format_version": model.format_version,
        **model.card.to_json(),
        "networks": {
            name: _serialize_layer(layer, arrays) for name, layer in model.networks.items()
        },
        "arrays": {name: _serialize_layer(array, arrays) for name, array in model.arrays.items()},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        card = json.dumps(record, indent=1, allow_nan=False, default=lambda value: value.tolist())
        archive.writestr(zipfile.ZipInfo(_CARD_FILE), card, zipfile.ZIP_DEFLATED)
        for index, array in enumerate(arrays):
            content = io.BytesIO()
            np.save(content, _validate_array(array), allow_pickle=False)
            # Weights hardly compress, and inflating them would delay the first result.
            archive.writestr(zipfile.ZipInfo(_get_array_name(index)), content.getvalue())
    write_atomically(Path(path), buffer.getvalue())


def load_model(path: str | PathLike[str], task: str | None = None) -> Model:
    """Read a model file, without running any code from it.

    Parameters
    ----------
    path : str or path-like
        The model file.
    task : str, optional
        The task that the card must name, such as "malignancy".

    Returns
    -------
    Model
        The card, networks and arrays.

    Raises
    ------
    InputError
        If the file is not a model, is damaged, unpacks to more than 500 MB, has a newer format
        version, or is not for `task`.
    OSError
        If `path` cannot be opened.
    """
    with Path(path).open("rb") as file:
        try:
            if not zipfile.is_zipfile(file):
                raise InputError("This is not a Lobula model file, or it is cut short.")
            with zipfile.ZipFile(file) as archive:
                model = _read_model(archive)
        except InputError as error:
            raise InputError.for_file(path, str(error)) from None
        except _CORRUPTION_ERRORS as error:
            reason = f"This model file is damaged ({error}). Get a fresh copy."
            raise InputError.for_file(path, reason) from error
    if task not in (None, model.card.task):
        raise InputError.for_file(path, f"This model is for {model.card.task}, not for {task}.")
    return model


def _read_model(archive: zipfile.ZipFile) -> Model:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"A model may unpack to {MAX_UNPACKED_BYTES // 10**6} MB; this is larger.")
    record = json.loads(archive.read(_CARD_FILE)) if _CARD_FILE in archive.namelist() else None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError("This is not a Lobula model file.")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError("This model was made by a newer Lobula. Update Lobula to use it.")
    arrays = {
        name: _read_array(archive.read(name))
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    model = Model(
        ModelCard.from_json(record),
        {name: _deserialize_layer(value, arrays) for name, value in record["networks"].items()},
        {name: arrays[value] for name, value in record["arrays"].items()},
        record["format_version"],
    )
    for network in model.networks.values():
        network.infer_output_width(None)
    return model


def _serialize_layer(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """Return the JSON value of a layer or field; arrays are appended to `arrays` and named."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return _get_array_name(len(arrays) - 1)
    if isinstance(value, tuple | list):
        return [_serialize_layer(item, arrays) for item in value]
    if not isinstance(value, Layer):
        return value
    parts = {part.name: getattr(value, part.name) for part in fields(value)}  # type: ignore[arg-type]
    if isinstance(value, Convolution):
        parts["weight"] = value.weight.astype(np.float16)
    serialized = {name: _serialize_layer(part, arrays) for name, part in parts.items()}
    return {"kind": _KIND_NAMES[type(value)], **serialized}


def _deserialize_layer(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(value, str):
        return arrays[value]
    if isinstance(value, list):
        return tuple(_deserialize_layer(item, arrays) for item in value)
    if isinstance(value, int):
        return value
    parts = {
        name: _deserialize_layer(part, arrays) for name, part in value.items() if name != "kind"
    }
    return LAYER_KINDS[value["kind"]](**parts)


def _get_array_name(index: int) -> str:
    return f"arrays/{index}.npy"


def _read_array(content: bytes) -> NDArray[Any]:
    # np.load would allocate whatever the header claims before it finds the data missing.
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    if math.prod(shape) * dtype.itemsize != len(content) - file.tell():
        raise ValueError("an array is not of its stated size")
    array = np.frombuffer(content, dtype, offset=file.tell())
    array = array.reshape(shape, order="F" if is_fortran_order else "C")
    return _validate_array(array.astype(np.float32, order="C") if dtype == np.float16 else array)


def _validate_array(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError("an array holds something other than finite numbers")
    return array
