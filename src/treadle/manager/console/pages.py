"""Finds the page for an address."""

from typing import Any

from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.model.errors import NotFound


async def page(manager: Manager, who: Identity, address: str) -> dict[str, Any]:
    raise NotFound("The console has no such page.")
