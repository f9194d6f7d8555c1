"""The route by which an agent names the user behind one connection."""

from typing import Final

from litestar import post
from litestar.params import JSONBody

from treadle.manager.http.call import Call
from treadle.manager.identity import Kind
from treadle.manager.tokens import check_user_name
from treadle.model.api import VouchRequest
from treadle.model.errors import Forbidden


@post("/vouch", status_code=200)
async def vouch(request: Call, data: JSONBody[VouchRequest]) -> None:
    """For agents. Later requests on this connection that carry no token are this user's, who is no administrator."""
    if request.who.kind is not Kind.AGENT:
        raise Forbidden("Only an agent may vouch for a user. Make its token with `treadle token create --agent`.")
    check_user_name(data.user)
    await request.scope["state"]["relay"].begin(request.headers["authorization"], data.user)


ROUTES: Final = (vouch,)
