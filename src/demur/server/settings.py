"""Where the server listens, whom it answers, and its limits."""

from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from demur.errors import InputError

SHORTEST_TOKEN = 16
MEGABYTE = 10**6


def default_store() -> Path:
    """Not the cache, which people clear without a thought."""
    return Path(platformdirs.user_data_dir("demur")) / "review"


def as_address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else host == "localhost"


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    # Further names that the server goes by, and other sites whose pages may call it.
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    store: Path = field(default_factory=default_store)
    max_megabytes: float = 4000
    max_minutes: float = 180
    # Requests being received, waiting or analysed.
    max_queue: int = 64
    max_live: int = 2
    # How long an upload or a live stream may send nothing.
    idle_seconds: float = 60

    def __post_init__(self) -> None:
        if self.token is not None and len(self.token) < SHORTEST_TOKEN:
            raise InputError(f"the token needs at least {SHORTEST_TOKEN} characters")
        # A further name means a proxy, which lets other machines in just as well.
        if not self.token and (outside := [h for h in self.names if not is_loopback(h)]):
            raise InputError(
                f"other machines could reach {outside[0] or 'every address'}, so it needs a "
                "token; set DEMUR_TOKEN or give --token"
            )
        for origin in self.origins:
            parts = urlsplit(origin)
            if parts.scheme not in {"http", "https"} or not parts.netloc or parts.path:
                raise InputError(f'"{origin}" is not an origin such as http://localhost:3000')

    @property
    def names(self) -> list[str]:
        return [name.lower() for name in (self.host, *self.hosts)]

    @property
    def max_bytes(self) -> int:
        return int(self.max_megabytes * MEGABYTE)

    @property
    def max_seconds(self) -> float:
        return self.max_minutes * 60
