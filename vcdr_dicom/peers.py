"""The settings that describe other systems: who may send, where results go, and how the link is secured."""

import os
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    IPvAnyNetwork,
    SecretStr,
    model_validator,
)


class ObjectKind(StrEnum):
    SEG = "seg"
    SR = "sr"
    PDF = "pdf"
    SC = "sc"


def _check_ae_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title.strip()):
        raise ValueError("an AE title has 1 to 16 ASCII characters, and no backslash")
    return title.strip()


@dataclass(frozen=True)
class Peer:
    ae_title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(.+)@\[?([^@\s\[\]]+)\]?:(\d{1,5})", text.strip())
        if not match or not 0 < int(match[3]) < 65536:
            raise ValueError("write it as AE@HOST:PORT, such as PACS@10.0.0.5:104")
        return cls(_check_ae_title(match[1]), match[2], int(match[3]))


def _check_address(text: str) -> str:
    Peer.parse(text)
    return text


def _fetch_secret(value: object) -> object:
    """Follow `env:NAME` and `file:PATH`, so that the settings file need hold no secret."""
    source, _, name = str(value).partition(":")
    if source == "env":
        if name not in os.environ:
            raise ValueError(f"the environment variable {name} is not set")
        return os.environ[name]
    if source == "file":
        try:
            return Path(name).read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            raise ValueError(f"cannot read {name}: {error.strerror}") from None
    return value


AeTitle = Annotated[str, AfterValidator(_check_ae_title)]
Address = Annotated[str, AfterValidator(_check_address)]
Secret = Annotated[SecretStr, BeforeValidator(_fetch_secret)]
AnyCaseKind = Annotated[ObjectKind, BeforeValidator(lambda kind: str(kind).lower())]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Tls(_Table):
    """Our own certificate and key, and the authority that must have signed the other side's certificate."""

    cert: FilePath | None = None
    key: FilePath | None = None
    ca: FilePath | None = None

    @model_validator(mode="after")
    def _key_has_cert(self) -> Self:
        if self.key and not self.cert:
            raise ValueError("key needs cert")
        return self


class Sender(_Table):
    ae_title: AeTitle
    address: IPvAnyNetwork
    issuer: str | None = Field(default=None, max_length=64)


class Destination(_Table):
    name: str = Field(pattern=r"^[\w.-]{1,48}$")
    address: Address | None = None
    url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    token: Secret | None = None
    objects: frozenset[AnyCaseKind] = frozenset({ObjectKind.SEG, ObjectKind.SR, ObjectKind.PDF})
    tls: Tls | None = None
    timeout_seconds: float = Field(default=30, gt=0, le=3600)

    @property
    def peer(self) -> Peer | None:
        """None for a DICOMweb destination."""
        return Peer.parse(self.address) if self.address else None

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        if (self.address is None) == (self.url is None):
            raise ValueError("give either address (C-STORE) or url (STOW-RS)")
        return self
