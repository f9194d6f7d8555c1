"""Whose tasks this agent runs, and under which account."""

import os
import pwd

from treadle.model.errors import Forbidden, Invalid
from treadle.model.peers import user_name


class Accounts:
    def __init__(self, *, shared_account: bool, allow_root: bool) -> None:
        self.own_uid = os.geteuid()
        self.allow_root = allow_root
        self._shared = shared_account
        if self.own_uid == 0 and shared_account and not allow_root:
            raise Invalid(
                "As root, --shared-account would run every user's tasks as root. "
                "Start the agent as an ordinary user, or leave the option out, or add --allow-root if you mean it."
            )
        self.only_user = None if shared_account or self.own_uid == 0 else user_name(self.own_uid)

    def uid_for(self, user: str) -> int:
        """The manager places by the same rules, but a node does not take its word for them."""
        if self.only_user not in (None, user):
            raise Forbidden(f"This node runs only {self.only_user}'s tasks. Start its agent as root to run others'.")
        uid = self.account_of(user)
        if (uid == 0 or user == "root") and not self.allow_root:
            raise Forbidden("This node runs nothing for root. Submit as another user, or give its agent --allow-root.")
        return uid

    def account_of(self, user: str) -> int:
        if self._shared or self.own_uid != 0:
            return self.own_uid
        try:
            return pwd.getpwnam(user).pw_uid
        except (KeyError, ValueError):
            raise Forbidden(f"This node has no account named {user!r}. Have an operator add it there.") from None
