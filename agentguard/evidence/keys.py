"""The secret behind receipts and the ledger's digests."""

import os
from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b
from hmac import compare_digest
from pathlib import Path
from typing import Any

import msgspec

from agentguard.errors import InputError
from agentguard.files import state_folder

MIN_LENGTH = 32
_PER_PROCESS = os.urandom(32).hex()
_pack = msgspec.msgpack.Encoder(enc_hook=repr).encode


class Keys:
    """The first secret signs and digests. The others only verify, which is how a key is rotated."""

    def __init__(self, secrets: Sequence[str], source: str = "The key") -> None:
        if not secrets or any(len(secret) < MIN_LENGTH for secret in secrets):
            raise InputError(
                f"{source} needs at least {MIN_LENGTH} characters. Make one with `openssl rand -hex 32`."
            )
        keys = [blake2b(os.fsencode(secret)).digest() for secret in secrets]
        self._digest = blake2b(key=keys[0], person=b"digest", digest_size=16)
        self._signers = [blake2b(key=key, person=b"receipt", digest_size=32) for key in keys]

    @classmethod
    def find(cls) -> "Keys":
        """From AGENTGUARD_KEY, AGENTGUARD_KEY_FILE or the state folder; else one made for this process."""
        if text := os.environ.get("AGENTGUARD_KEY"):
            return cls(_split(text), "Each key in AGENTGUARD_KEY")
        named = os.environ.get("AGENTGUARD_KEY_FILE")
        path = Path(named) if named else state_folder() / "key"
        if not named and not os.path.exists(path):
            return cls([_PER_PROCESS])
        try:
            text = path.read_text(encoding="utf-8-sig")
            if path.stat().st_mode & 0o077:
                raise InputError(f"Others can use the key file {path}. Run `chmod 600` on it.")
        except OSError as error:
            raise InputError(f"Cannot read the key file {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Write one key on each line.") from None
        return cls(_split(text), f"Each key in {path}")

    def digest(self, data: bytes) -> str:
        state = self._digest.copy()
        state.update(data)
        return state.hexdigest()

    def digest_value(self, value: Any) -> str:
        """For any object, such as a tool's result."""
        try:
            return self.digest(_pack(value))
        except Exception:  # a huge integer, a lone surrogate, a loop, or a `repr` that raises
            return self.digest(b"\xc1" + _sketch(value).encode())  # MessagePack never starts with this byte

    def sign(self, text: str, key: int = 0) -> str:
        state = self._signers[key].copy()
        state.update(text.encode())
        return state.hexdigest()

    def verify(self, text: str, signature: str) -> bool:
        if not (text.isascii() and signature.isascii()):
            return False
        return compare_digest(self.sign(text), signature) or any(
            compare_digest(self.sign(text, key), signature) for key in range(1, len(self._signers))
        )


def make_key_file(path: Path) -> None:
    """Of several processes that race to make it, one wins, and none sees it half written."""
    from tempfile import NamedTemporaryFile

    with NamedTemporaryFile("w", dir=path.parent, encoding="ascii") as draft, suppress(FileExistsError):
        print(os.urandom(32).hex(), file=draft, flush=True)
        os.fsync(draft.fileno())
        os.link(draft.name, path)


def _sketch(value: Any) -> str:
    try:
        return ascii(value)
    except Exception:
        return ascii(type(value))


def _split(text: str) -> list[str]:
    return text.replace(",", " ").split()
