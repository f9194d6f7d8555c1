"""Where a home's store is. A home remembers PostgreSQL, or a start without `--store` would found a new cluster."""

from pathlib import Path

from treadle.model.home import Home, write_private
from treadle.store.database import Location


def private_folder(home: Home) -> Path:
    home.create()
    home.store.parent.mkdir(mode=0o700, exist_ok=True)
    return home.store.parent


def location_of(home: Home, given: str | None = None) -> Location:
    return given or recall(home, "location") or home.store


def recall(home: Home, name: str) -> str | None:
    try:
        return (home.store.parent / name).read_text().strip()
    except FileNotFoundError:
        return None


def remember(home: Home, name: str, value: str) -> None:
    if recall(home, name) != value:
        write_private(private_folder(home) / name, f"{value}\n".encode())
