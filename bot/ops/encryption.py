"""Encrypting a backup in the age format (age-encryption.org), whose own program opens it too.

The server holds only the public key. The plain copy is a nameless file in the state folder, never on the backups' disk.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyrage

from engine.errors import UserError
from engine.files.paths import state_dir
from engine.files.tables import read_text

SIGNATURE = b"age-encryption.org/"


def new_key() -> tuple[str, str]:
    """A key file's text, and its public key."""
    identity = pyrage.x25519.Identity.generate()
    return f"# public key: {identity.to_public()}\n{identity}\n", str(identity.to_public())


@contextlib.contextmanager
def encrypting(target: IO[bytes], public_key: str | None) -> Iterator[IO[bytes]]:
    """A file to write. Without a key it is `target` itself."""
    if public_key is None:
        yield target
        return
    try:
        recipient = pyrage.x25519.Recipient.from_str(public_key.strip())
    except pyrage.RecipientError:
        raise UserError("--encrypt-to needs the public key, age1…, that `xinglin backup-key` printed") from None
    with _scratch() as plain:
        yield plain
        plain.seek(0)
        try:
            pyrage.encrypt_io(plain, target, [recipient])
        except pyrage.EncryptError as error:
            raise UserError(f"stopped half-way, and kept nothing: {error}") from error


@contextlib.contextmanager
def decrypted(source: IO[bytes], key_file: Path | None) -> Iterator[IO[bytes]]:
    """A file to read. One that is not encrypted is `source` itself."""
    encrypted = source.read(len(SIGNATURE)) == SIGNATURE
    source.seek(0)
    if not encrypted:
        yield source
        return
    if key_file is None:
        raise UserError("this backup is encrypted; name its key file with --key")
    lines = [line.strip() for line in read_text(key_file).splitlines()]
    with _scratch() as plain:
        try:
            identities = [pyrage.x25519.Identity.from_str(line) for line in lines if line and line[0] != "#"]
            pyrage.decrypt_io(source, plain, identities)
        except (pyrage.IdentityError, pyrage.DecryptError) as error:
            raise UserError(f"{key_file.name} is not this backup's key, or the backup is damaged") from error
        yield plain


def _scratch() -> IO[bytes]:
    state_dir().mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=state_dir())
