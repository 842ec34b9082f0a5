"""The file around a saved model: its mark, its version and its checksum."""

import contextlib
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from regformula import limits
from regformula.errors import ArgumentError, DataError, LimitError
from regformula.protocols.record import Damaged, Record, plain

type PathLike = str | os.PathLike[str]

FORMAT = "regformula model"
VERSION = 1


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"`path` is a file's name, such as 'model.json', not {path!r:.60}.")
    return Path(os.path.expanduser(path))


def _parsed(content: bytes) -> Any:
    """Read every number as a float, as a program that lays the file out anew may drop a `.0`."""
    return json.loads(content, parse_int=float)


def as_read(part: Any) -> Any:
    """Give a part of a model as a reader of its file gets it."""
    return _parsed(json.dumps(plain(part)).encode())


def checksum(model: Any) -> str:
    """Hash a parsed model, whatever its spacing and the order of its keys."""
    text = json.dumps(model, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def check_size(values: int, size: int = 0) -> None:
    if size > limits.SAVED_BYTES or values > limits.SAVED_VALUES:
        raise LimitError(
            f"A saved model has at most {limits.SAVED_BYTES // 2**20} MiB and "
            f"{limits.SAVED_VALUES:,} values, which is the covariance of about 2,800 parameters. "
            "Use fewer terms, or merge levels."
        )


def _check_content(content: bytes) -> None:
    check_size(sum(map(content.count, b",[{")), len(content))


def write_file(path: PathLike, model: Mapping[str, Any]) -> None:
    """Write beside the target and then rename, so that a failure leaves any old file as it was."""
    target = as_path(path).resolve()
    # A line for each part, so that a person can find the formula and the estimates.
    lines = (f"{json.dumps(k)}: {json.dumps(plain(v), allow_nan=False)}" for k, v in model.items())
    body = "{\n  " + ",\n  ".join(lines) + "\n}"
    mark = checksum(_parsed(body.encode()))
    header = f'"format": "{FORMAT}", "version": {VERSION}, "checksum": "{mark}"'
    content = f'{{{header}, "model": {body}}}\n'.encode()
    _check_content(content)
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def read_file(path: Path) -> Record:
    """Give a file's model, once the file is known to be ours, whole and not too new."""
    with path.open("rb") as file:
        content = file.read(min(path.stat().st_size or limits.SAVED_BYTES, limits.SAVED_BYTES) + 1)
    not_ours = DataError(f"{str(path)!r} is not a saved model. Write one with fit.save(path).")
    try:
        _check_content(content)
        document = _parsed(content)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() not in content:
            raise not_ours from None
        if isinstance(error, LimitError):
            raise
        raise Damaged("it is cut short, or is no longer JSON") from None
    if not (isinstance(document, dict) and document.get("format") == FORMAT):
        raise not_ours
    record = Record(document, "the file")
    if (version := record.count("version")) > VERSION:
        raise DataError(
            f"{str(path)!r} has version {version} of the format, and this regformula reads up to "
            f"{VERSION}. Upgrade regformula."
        )
    if version < 1 or record.text("checksum") != checksum(record.raw("model")):
        raise Damaged("its contents do not match their checksum")
    return record.record("model")
