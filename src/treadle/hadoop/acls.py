"""Hadoop's access lists: users, a space, and groups."""

from treadle.model.settings import EVERYONE, People


def people_in(acl: str) -> People:
    """To Hadoop, `*` among other users and `@staff` are only names, so here they must not stand for many."""
    users, _, groups = acl.partition(" ")
    if EVERYONE in (users.strip(), groups.strip()):
        return (EVERYONE,)
    named = (user for user in _names(users) if user != EVERYONE and not user.startswith("@"))
    return (*named, *(f"@{group}" for group in _names(groups)))


def acl_text(people: People) -> str:
    users = ",".join(entry for entry in people if not entry.startswith("@"))
    return users if users == EVERYONE else f"{users} {','.join(entry[1:] for entry in people if entry[:1] == '@')}"


def _names(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip())]
