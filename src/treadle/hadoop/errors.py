"""Errors as Hadoop's clients know them. A client throws the Java class that is named, so the names are protocol."""

from typing import Final

from treadle.model.errors import TreadleError

ACCESS_DENIED: Final = "org.apache.hadoop.security.AccessControlException"
NOT_AUTHORIZED: Final = "org.apache.hadoop.security.authorize.AuthorizationException"
INVALID_TOKEN: Final = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
SASL_FAILED: Final = "javax.security.sasl.SaslException"
RPC_FAILED: Final = "org.apache.hadoop.ipc.RpcServerException"
NO_SUCH_METHOD: Final = "org.apache.hadoop.ipc.RpcNoSuchMethodException"
NO_SUCH_PROTOCOL: Final = "org.apache.hadoop.ipc.RpcNoSuchProtocolException"
VERSION_MISMATCH: Final = "org.apache.hadoop.ipc.RPC$VersionMismatch"
TRY_AGAIN: Final = "org.apache.hadoop.ipc.RetriableException"

_YARN: Final = "org.apache.hadoop.yarn.exceptions."
YARN_FAILED: Final = _YARN + "YarnException"
APPLICATION_NOT_FOUND: Final = _YARN + "ApplicationNotFoundException"
ATTEMPT_NOT_FOUND: Final = _YARN + "ApplicationAttemptNotFoundException"
CONTAINER_NOT_FOUND: Final = _YARN + "ContainerNotFoundException"
NOT_REGISTERED: Final = _YARN + "ApplicationMasterNotRegisteredException"
INVALID_MASTER_REQUEST: Final = _YARN + "InvalidApplicationMasterRequestException"
INVALID_ASK: Final = _YARN + "InvalidResourceRequestException"
INVALID_RELEASE: Final = _YARN + "InvalidContainerReleaseException"
INVALID_BLACKLIST: Final = _YARN + "InvalidResourceBlacklistRequestException"


class RpcError(TreadleError):
    def __init__(self, java_class: str, message: str) -> None:
        super().__init__(message)
        self.java_class = java_class


class Malformed(RpcError):
    """The peer's bytes break the protocol."""

    def __init__(self, message: str) -> None:
        super().__init__(RPC_FAILED, message)
