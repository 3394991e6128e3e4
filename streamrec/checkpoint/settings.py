"""Which checkpoint store to use. Light to import, and safe to pickle or print."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from streamrec.checkpoint.redis_url import RedisUrl
from streamrec.errors import InvalidInput

_MODEL = re.compile(r"[A-Za-z0-9._-]{1,128}")


@dataclass(frozen=True, slots=True)
class StoreSettings:
    redis: str | None = field(default=None, repr=False)  # a URL; None is the embedded store
    data: Path = Path(".streamrec")
    model: str = "default"

    def __post_init__(self) -> None:
        if not _MODEL.fullmatch(self.model):
            raise InvalidInput(
                f"{self.model!r} is no model name: use up to 128 letters, digits, '.', '_' and '-'."
            )
        if self.redis is not None:
            RedisUrl.parse(self.redis)

    @property
    def location(self) -> str:
        """For messages: it holds no password."""
        return RedisUrl.parse(self.redis).location if self.redis else f"the store in {self.data}"
