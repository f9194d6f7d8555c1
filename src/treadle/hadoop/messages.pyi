# Written by `make protos`: 6a2764d854c7cfa9266bdd5456a01531f4a4735d644a4667c771bfd3eabb99df
# mypy: disable-error-code=type-arg
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RpcKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RPC_BUILTIN: _ClassVar[RpcKind]
    RPC_WRITABLE: _ClassVar[RpcKind]
    RPC_PROTOCOL_BUFFER: _ClassVar[RpcKind]

class Operation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RPC_FINAL_PACKET: _ClassVar[Operation]
    RPC_CONTINUATION_PACKET: _ClassVar[Operation]
    RPC_CLOSE_CONNECTION: _ClassVar[Operation]

class RpcStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RPC_SUCCESS: _ClassVar[RpcStatus]
    RPC_ERROR: _ClassVar[RpcStatus]
    RPC_FATAL: _ClassVar[RpcStatus]

class RpcErrorCode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ERROR_APPLICATION: _ClassVar[RpcErrorCode]
    ERROR_NO_SUCH_METHOD: _ClassVar[RpcErrorCode]
    ERROR_NO_SUCH_PROTOCOL: _ClassVar[RpcErrorCode]
    ERROR_RPC_SERVER: _ClassVar[RpcErrorCode]
    ERROR_SERIALIZING_RESPONSE: _ClassVar[RpcErrorCode]
    ERROR_RPC_VERSION_MISMATCH: _ClassVar[RpcErrorCode]
    FATAL_UNKNOWN: _ClassVar[RpcErrorCode]
    FATAL_UNSUPPORTED_SERIALIZATION: _ClassVar[RpcErrorCode]
    FATAL_INVALID_RPC_HEADER: _ClassVar[RpcErrorCode]
    FATAL_DESERIALIZING_REQUEST: _ClassVar[RpcErrorCode]
    FATAL_VERSION_MISMATCH: _ClassVar[RpcErrorCode]
    FATAL_UNAUTHORIZED: _ClassVar[RpcErrorCode]

class SaslState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SASL_SUCCESS: _ClassVar[SaslState]
    SASL_NEGOTIATE: _ClassVar[SaslState]
    SASL_INITIATE: _ClassVar[SaslState]
    SASL_CHALLENGE: _ClassVar[SaslState]
    SASL_RESPONSE: _ClassVar[SaslState]
    SASL_WRAP: _ClassVar[SaslState]

class ResourceTypes(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COUNTABLE: _ClassVar[ResourceTypes]

class ContainerType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    APPLICATION_MASTER: _ClassVar[ContainerType]
    TASK: _ClassVar[ContainerType]

class ExecutionType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GUARANTEED: _ClassVar[ExecutionType]
    OPPORTUNISTIC: _ClassVar[ExecutionType]

class LocalResourceType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ARCHIVE: _ClassVar[LocalResourceType]
    FILE: _ClassVar[LocalResourceType]
    PATTERN: _ClassVar[LocalResourceType]

class LocalResourceVisibility(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PUBLIC: _ClassVar[LocalResourceVisibility]
    PRIVATE: _ClassVar[LocalResourceVisibility]
    APPLICATION: _ClassVar[LocalResourceVisibility]

class ApplicationAccessType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    APPACCESS_VIEW_APP: _ClassVar[ApplicationAccessType]
    APPACCESS_MODIFY_APP: _ClassVar[ApplicationAccessType]

class ContainerRetryPolicy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NEVER_RETRY: _ClassVar[ContainerRetryPolicy]
    RETRY_ON_ALL_ERRORS: _ClassVar[ContainerRetryPolicy]
    RETRY_ON_SPECIFIC_ERROR_CODES: _ClassVar[ContainerRetryPolicy]

class ContainerState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    C_NEW: _ClassVar[ContainerState]
    C_RUNNING: _ClassVar[ContainerState]
    C_COMPLETE: _ClassVar[ContainerState]

class ContainerSubState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CSS_SCHEDULED: _ClassVar[ContainerSubState]
    CSS_RUNNING: _ClassVar[ContainerSubState]
    CSS_PAUSED: _ClassVar[ContainerSubState]
    CSS_COMPLETING: _ClassVar[ContainerSubState]
    CSS_DONE: _ClassVar[ContainerSubState]

class ApplicationTimeoutType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    APP_TIMEOUT_LIFETIME: _ClassVar[ApplicationTimeoutType]

class ReservationRequestInterpreter(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    R_ANY: _ClassVar[ReservationRequestInterpreter]
    R_ALL: _ClassVar[ReservationRequestInterpreter]
    R_ORDER: _ClassVar[ReservationRequestInterpreter]
    R_ORDER_NO_GAP: _ClassVar[ReservationRequestInterpreter]

class YarnApplicationState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NEW: _ClassVar[YarnApplicationState]
    NEW_SAVING: _ClassVar[YarnApplicationState]
    SUBMITTED: _ClassVar[YarnApplicationState]
    ACCEPTED: _ClassVar[YarnApplicationState]
    RUNNING: _ClassVar[YarnApplicationState]
    FINISHED: _ClassVar[YarnApplicationState]
    FAILED: _ClassVar[YarnApplicationState]
    KILLED: _ClassVar[YarnApplicationState]

class FinalApplicationStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    APP_UNDEFINED: _ClassVar[FinalApplicationStatus]
    APP_SUCCEEDED: _ClassVar[FinalApplicationStatus]
    APP_FAILED: _ClassVar[FinalApplicationStatus]
    APP_KILLED: _ClassVar[FinalApplicationStatus]
    APP_ENDED: _ClassVar[FinalApplicationStatus]

class LogAggregationStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LOG_DISABLED: _ClassVar[LogAggregationStatus]
    LOG_NOT_START: _ClassVar[LogAggregationStatus]
    LOG_RUNNING: _ClassVar[LogAggregationStatus]
    LOG_SUCCEEDED: _ClassVar[LogAggregationStatus]
    LOG_FAILED: _ClassVar[LogAggregationStatus]
    LOG_TIME_OUT: _ClassVar[LogAggregationStatus]
    LOG_RUNNING_WITH_FAILURE: _ClassVar[LogAggregationStatus]

class YarnApplicationAttemptState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    APP_ATTEMPT_NEW: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_SUBMITTED: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_SCHEDULED: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_ALLOCATED_SAVING: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_ALLOCATED: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_LAUNCHED: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_FAILED: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_RUNNING: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_FINISHING: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_FINISHED: _ClassVar[YarnApplicationAttemptState]
    APP_ATTEMPT_KILLED: _ClassVar[YarnApplicationAttemptState]

class NodeAttributeType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STRING: _ClassVar[NodeAttributeType]

class NodeState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NS_NEW: _ClassVar[NodeState]
    NS_RUNNING: _ClassVar[NodeState]
    NS_UNHEALTHY: _ClassVar[NodeState]
    NS_DECOMMISSIONED: _ClassVar[NodeState]
    NS_LOST: _ClassVar[NodeState]
    NS_REBOOTED: _ClassVar[NodeState]
    NS_DECOMMISSIONING: _ClassVar[NodeState]
    NS_SHUTDOWN: _ClassVar[NodeState]

class NodeUpdateType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NODE_USABLE: _ClassVar[NodeUpdateType]
    NODE_UNUSABLE: _ClassVar[NodeUpdateType]
    NODE_DECOMMISSIONING: _ClassVar[NodeUpdateType]

class QueueState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    Q_STOPPED: _ClassVar[QueueState]
    Q_RUNNING: _ClassVar[QueueState]
    Q_DRAINING: _ClassVar[QueueState]

class QueueACL(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    QACL_SUBMIT_APPLICATIONS: _ClassVar[QueueACL]
    QACL_ADMINISTER_QUEUE: _ClassVar[QueueACL]

class ApplicationsRequestScope(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCOPE_ALL: _ClassVar[ApplicationsRequestScope]
    SCOPE_VIEWABLE: _ClassVar[ApplicationsRequestScope]
    SCOPE_OWN: _ClassVar[ApplicationsRequestScope]

class SignalContainerCommand(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTPUT_THREAD_DUMP: _ClassVar[SignalContainerCommand]
    GRACEFUL_SHUTDOWN: _ClassVar[SignalContainerCommand]
    FORCEFUL_SHUTDOWN: _ClassVar[SignalContainerCommand]

class SchedulerResourceTypes(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BY_MEMORY: _ClassVar[SchedulerResourceTypes]
    BY_CPU: _ClassVar[SchedulerResourceTypes]

class ContainerUpdateType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    INCREASE_RESOURCE: _ClassVar[ContainerUpdateType]
    DECREASE_RESOURCE: _ClassVar[ContainerUpdateType]
    PROMOTE_EXECUTION_TYPE: _ClassVar[ContainerUpdateType]
    DEMOTE_EXECUTION_TYPE: _ClassVar[ContainerUpdateType]

class NodeAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DO_NORMAL: _ClassVar[NodeAction]
    DO_RESYNC: _ClassVar[NodeAction]
    DO_SHUTDOWN: _ClassVar[NodeAction]

class DecommissionType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NORMAL: _ClassVar[DecommissionType]
    GRACEFUL: _ClassVar[DecommissionType]
    FORCEFUL: _ClassVar[DecommissionType]

class HAServiceState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    INITIALIZING: _ClassVar[HAServiceState]
    ACTIVE: _ClassVar[HAServiceState]
RPC_BUILTIN: RpcKind
RPC_WRITABLE: RpcKind
RPC_PROTOCOL_BUFFER: RpcKind
RPC_FINAL_PACKET: Operation
RPC_CONTINUATION_PACKET: Operation
RPC_CLOSE_CONNECTION: Operation
RPC_SUCCESS: RpcStatus
RPC_ERROR: RpcStatus
RPC_FATAL: RpcStatus
ERROR_APPLICATION: RpcErrorCode
ERROR_NO_SUCH_METHOD: RpcErrorCode
ERROR_NO_SUCH_PROTOCOL: RpcErrorCode
ERROR_RPC_SERVER: RpcErrorCode
ERROR_SERIALIZING_RESPONSE: RpcErrorCode
ERROR_RPC_VERSION_MISMATCH: RpcErrorCode
FATAL_UNKNOWN: RpcErrorCode
FATAL_UNSUPPORTED_SERIALIZATION: RpcErrorCode
FATAL_INVALID_RPC_HEADER: RpcErrorCode
FATAL_DESERIALIZING_REQUEST: RpcErrorCode
FATAL_VERSION_MISMATCH: RpcErrorCode
FATAL_UNAUTHORIZED: RpcErrorCode
SASL_SUCCESS: SaslState
SASL_NEGOTIATE: SaslState
SASL_INITIATE: SaslState
SASL_CHALLENGE: SaslState
SASL_RESPONSE: SaslState
SASL_WRAP: SaslState
COUNTABLE: ResourceTypes
APPLICATION_MASTER: ContainerType
TASK: ContainerType
GUARANTEED: ExecutionType
OPPORTUNISTIC: ExecutionType
ARCHIVE: LocalResourceType
FILE: LocalResourceType
PATTERN: LocalResourceType
PUBLIC: LocalResourceVisibility
PRIVATE: LocalResourceVisibility
APPLICATION: LocalResourceVisibility
APPACCESS_VIEW_APP: ApplicationAccessType
APPACCESS_MODIFY_APP: ApplicationAccessType
NEVER_RETRY: ContainerRetryPolicy
RETRY_ON_ALL_ERRORS: ContainerRetryPolicy
RETRY_ON_SPECIFIC_ERROR_CODES: ContainerRetryPolicy
C_NEW: ContainerState
C_RUNNING: ContainerState
C_COMPLETE: ContainerState
CSS_SCHEDULED: ContainerSubState
CSS_RUNNING: ContainerSubState
CSS_PAUSED: ContainerSubState
CSS_COMPLETING: ContainerSubState
CSS_DONE: ContainerSubState
APP_TIMEOUT_LIFETIME: ApplicationTimeoutType
R_ANY: ReservationRequestInterpreter
R_ALL: ReservationRequestInterpreter
R_ORDER: ReservationRequestInterpreter
R_ORDER_NO_GAP: ReservationRequestInterpreter
NEW: YarnApplicationState
NEW_SAVING: YarnApplicationState
SUBMITTED: YarnApplicationState
ACCEPTED: YarnApplicationState
RUNNING: YarnApplicationState
FINISHED: YarnApplicationState
FAILED: YarnApplicationState
KILLED: YarnApplicationState
APP_UNDEFINED: FinalApplicationStatus
APP_SUCCEEDED: FinalApplicationStatus
APP_FAILED: FinalApplicationStatus
APP_KILLED: FinalApplicationStatus
APP_ENDED: FinalApplicationStatus
LOG_DISABLED: LogAggregationStatus
LOG_NOT_START: LogAggregationStatus
LOG_RUNNING: LogAggregationStatus
LOG_SUCCEEDED: LogAggregationStatus
LOG_FAILED: LogAggregationStatus
LOG_TIME_OUT: LogAggregationStatus
LOG_RUNNING_WITH_FAILURE: LogAggregationStatus
APP_ATTEMPT_NEW: YarnApplicationAttemptState
APP_ATTEMPT_SUBMITTED: YarnApplicationAttemptState
APP_ATTEMPT_SCHEDULED: YarnApplicationAttemptState
APP_ATTEMPT_ALLOCATED_SAVING: YarnApplicationAttemptState
APP_ATTEMPT_ALLOCATED: YarnApplicationAttemptState
APP_ATTEMPT_LAUNCHED: YarnApplicationAttemptState
APP_ATTEMPT_FAILED: YarnApplicationAttemptState
APP_ATTEMPT_RUNNING: YarnApplicationAttemptState
APP_ATTEMPT_FINISHING: YarnApplicationAttemptState
APP_ATTEMPT_FINISHED: YarnApplicationAttemptState
APP_ATTEMPT_KILLED: YarnApplicationAttemptState
STRING: NodeAttributeType
NS_NEW: NodeState
NS_RUNNING: NodeState
NS_UNHEALTHY: NodeState
NS_DECOMMISSIONED: NodeState
NS_LOST: NodeState
NS_REBOOTED: NodeState
NS_DECOMMISSIONING: NodeState
NS_SHUTDOWN: NodeState
NODE_USABLE: NodeUpdateType
NODE_UNUSABLE: NodeUpdateType
NODE_DECOMMISSIONING: NodeUpdateType
Q_STOPPED: QueueState
Q_RUNNING: QueueState
Q_DRAINING: QueueState
QACL_SUBMIT_APPLICATIONS: QueueACL
QACL_ADMINISTER_QUEUE: QueueACL
SCOPE_ALL: ApplicationsRequestScope
SCOPE_VIEWABLE: ApplicationsRequestScope
SCOPE_OWN: ApplicationsRequestScope
OUTPUT_THREAD_DUMP: SignalContainerCommand
GRACEFUL_SHUTDOWN: SignalContainerCommand
FORCEFUL_SHUTDOWN: SignalContainerCommand
BY_MEMORY: SchedulerResourceTypes
BY_CPU: SchedulerResourceTypes
INCREASE_RESOURCE: ContainerUpdateType
DECREASE_RESOURCE: ContainerUpdateType
PROMOTE_EXECUTION_TYPE: ContainerUpdateType
DEMOTE_EXECUTION_TYPE: ContainerUpdateType
DO_NORMAL: NodeAction
DO_RESYNC: NodeAction
DO_SHUTDOWN: NodeAction
NORMAL: DecommissionType
GRACEFUL: DecommissionType
FORCEFUL: DecommissionType
INITIALIZING: HAServiceState
ACTIVE: HAServiceState

class RpcRequestHeader(_message.Message):
    __slots__ = ("rpc_kind", "rpc_op", "call_id", "client_id", "retry_count")
    RPC_KIND_FIELD_NUMBER: _ClassVar[int]
    RPC_OP_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    RETRY_COUNT_FIELD_NUMBER: _ClassVar[int]
    rpc_kind: RpcKind
    rpc_op: Operation
    call_id: int
    client_id: bytes
    retry_count: int
    def __init__(self, rpc_kind: _Optional[_Union[RpcKind, str]] = ..., rpc_op: _Optional[_Union[Operation, str]] = ..., call_id: _Optional[int] = ..., client_id: _Optional[bytes] = ..., retry_count: _Optional[int] = ...) -> None: ...

class RpcResponseHeader(_message.Message):
    __slots__ = ("call_id", "status", "server_ipc_version_num", "exception_class_name", "error_msg", "error_detail", "client_id", "retry_count")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    SERVER_IPC_VERSION_NUM_FIELD_NUMBER: _ClassVar[int]
    EXCEPTION_CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    ERROR_MSG_FIELD_NUMBER: _ClassVar[int]
    ERROR_DETAIL_FIELD_NUMBER: _ClassVar[int]
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    RETRY_COUNT_FIELD_NUMBER: _ClassVar[int]
    call_id: int
    status: RpcStatus
    server_ipc_version_num: int
    exception_class_name: str
    error_msg: str
    error_detail: RpcErrorCode
    client_id: bytes
    retry_count: int
    def __init__(self, call_id: _Optional[int] = ..., status: _Optional[_Union[RpcStatus, str]] = ..., server_ipc_version_num: _Optional[int] = ..., exception_class_name: _Optional[str] = ..., error_msg: _Optional[str] = ..., error_detail: _Optional[_Union[RpcErrorCode, str]] = ..., client_id: _Optional[bytes] = ..., retry_count: _Optional[int] = ...) -> None: ...

class RequestHeader(_message.Message):
    __slots__ = ("method_name", "declaring_class_protocol_name", "client_protocol_version")
    METHOD_NAME_FIELD_NUMBER: _ClassVar[int]
    DECLARING_CLASS_PROTOCOL_NAME_FIELD_NUMBER: _ClassVar[int]
    CLIENT_PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    method_name: str
    declaring_class_protocol_name: str
    client_protocol_version: int
    def __init__(self, method_name: _Optional[str] = ..., declaring_class_protocol_name: _Optional[str] = ..., client_protocol_version: _Optional[int] = ...) -> None: ...

class UserInformation(_message.Message):
    __slots__ = ("effective_user", "real_user")
    EFFECTIVE_USER_FIELD_NUMBER: _ClassVar[int]
    REAL_USER_FIELD_NUMBER: _ClassVar[int]
    effective_user: str
    real_user: str
    def __init__(self, effective_user: _Optional[str] = ..., real_user: _Optional[str] = ...) -> None: ...

class IpcConnectionContext(_message.Message):
    __slots__ = ("user_info", "protocol")
    USER_INFO_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    user_info: UserInformation
    protocol: str
    def __init__(self, user_info: _Optional[_Union[UserInformation, _Mapping]] = ..., protocol: _Optional[str] = ...) -> None: ...

class RpcSasl(_message.Message):
    __slots__ = ("state", "token", "auths")
    STATE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    AUTHS_FIELD_NUMBER: _ClassVar[int]
    state: SaslState
    token: bytes
    auths: _containers.RepeatedCompositeFieldContainer[SaslAuth]
    def __init__(self, state: _Optional[_Union[SaslState, str]] = ..., token: _Optional[bytes] = ..., auths: _Optional[_Iterable[_Union[SaslAuth, _Mapping]]] = ...) -> None: ...

class SaslAuth(_message.Message):
    __slots__ = ("method", "mechanism", "protocol", "server_id", "challenge")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    MECHANISM_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    SERVER_ID_FIELD_NUMBER: _ClassVar[int]
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    method: str
    mechanism: str
    protocol: str
    server_id: str
    challenge: bytes
    def __init__(self, method: _Optional[str] = ..., mechanism: _Optional[str] = ..., protocol: _Optional[str] = ..., server_id: _Optional[str] = ..., challenge: _Optional[bytes] = ...) -> None: ...

class ApplicationId(_message.Message):
    __slots__ = ("id", "cluster_timestamp")
    ID_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    id: int
    cluster_timestamp: int
    def __init__(self, id: _Optional[int] = ..., cluster_timestamp: _Optional[int] = ...) -> None: ...

class ApplicationAttemptId(_message.Message):
    __slots__ = ("application_id", "attempt_id")
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    attempt_id: int
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ..., attempt_id: _Optional[int] = ...) -> None: ...

class ContainerId(_message.Message):
    __slots__ = ("app_id", "app_attempt_id", "id")
    APP_ID_FIELD_NUMBER: _ClassVar[int]
    APP_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    app_id: ApplicationId
    app_attempt_id: ApplicationAttemptId
    id: int
    def __init__(self, app_id: _Optional[_Union[ApplicationId, _Mapping]] = ..., app_attempt_id: _Optional[_Union[ApplicationAttemptId, _Mapping]] = ..., id: _Optional[int] = ...) -> None: ...

class NodeId(_message.Message):
    __slots__ = ("host", "port")
    HOST_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    host: str
    port: int
    def __init__(self, host: _Optional[str] = ..., port: _Optional[int] = ...) -> None: ...

class Priority(_message.Message):
    __slots__ = ("priority",)
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    priority: int
    def __init__(self, priority: _Optional[int] = ...) -> None: ...

class Resource(_message.Message):
    __slots__ = ("memory", "virtual_cores", "resource_value_map")
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    VIRTUAL_CORES_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_VALUE_MAP_FIELD_NUMBER: _ClassVar[int]
    memory: int
    virtual_cores: int
    resource_value_map: _containers.RepeatedCompositeFieldContainer[ResourceInformation]
    def __init__(self, memory: _Optional[int] = ..., virtual_cores: _Optional[int] = ..., resource_value_map: _Optional[_Iterable[_Union[ResourceInformation, _Mapping]]] = ...) -> None: ...

class ResourceInformation(_message.Message):
    __slots__ = ("key", "value", "units", "type")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: int
    units: str
    type: ResourceTypes
    def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ..., units: _Optional[str] = ..., type: _Optional[_Union[ResourceTypes, str]] = ...) -> None: ...

class ResourceTypeInfo(_message.Message):
    __slots__ = ("name", "units", "type")
    NAME_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    units: str
    type: ResourceTypes
    def __init__(self, name: _Optional[str] = ..., units: _Optional[str] = ..., type: _Optional[_Union[ResourceTypes, str]] = ...) -> None: ...

class StringStringMap(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: str
    def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...

class StringBytesMap(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: bytes
    def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...

class StringLongMap(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: int
    def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...

class Token(_message.Message):
    __slots__ = ("identifier", "password", "kind", "service")
    IDENTIFIER_FIELD_NUMBER: _ClassVar[int]
    PASSWORD_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    identifier: bytes
    password: bytes
    kind: str
    service: str
    def __init__(self, identifier: _Optional[bytes] = ..., password: _Optional[bytes] = ..., kind: _Optional[str] = ..., service: _Optional[str] = ...) -> None: ...

class Credentials(_message.Message):
    __slots__ = ("tokens", "secrets")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    tokens: _containers.RepeatedCompositeFieldContainer[CredentialsKV]
    secrets: _containers.RepeatedCompositeFieldContainer[CredentialsKV]
    def __init__(self, tokens: _Optional[_Iterable[_Union[CredentialsKV, _Mapping]]] = ..., secrets: _Optional[_Iterable[_Union[CredentialsKV, _Mapping]]] = ...) -> None: ...

class CredentialsKV(_message.Message):
    __slots__ = ("alias", "token", "secret")
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    alias: str
    token: Token
    secret: bytes
    def __init__(self, alias: _Optional[str] = ..., token: _Optional[_Union[Token, _Mapping]] = ..., secret: _Optional[bytes] = ...) -> None: ...

class AMRMTokenIdentifier(_message.Message):
    __slots__ = ("app_attempt_id", "key_id")
    APP_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    app_attempt_id: ApplicationAttemptId
    key_id: int
    def __init__(self, app_attempt_id: _Optional[_Union[ApplicationAttemptId, _Mapping]] = ..., key_id: _Optional[int] = ...) -> None: ...

class NMTokenIdentifier(_message.Message):
    __slots__ = ("app_attempt_id", "node_id", "app_submitter", "key_id")
    APP_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    APP_SUBMITTER_FIELD_NUMBER: _ClassVar[int]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    app_attempt_id: ApplicationAttemptId
    node_id: NodeId
    app_submitter: str
    key_id: int
    def __init__(self, app_attempt_id: _Optional[_Union[ApplicationAttemptId, _Mapping]] = ..., node_id: _Optional[_Union[NodeId, _Mapping]] = ..., app_submitter: _Optional[str] = ..., key_id: _Optional[int] = ...) -> None: ...

class ContainerTokenIdentifier(_message.Message):
    __slots__ = ("container_id", "nm_host_addr", "app_submitter", "resource", "expiry_time_stamp", "master_key_id", "rm_identifier", "priority", "creation_time", "node_label_expression", "container_type", "execution_type", "version", "allocation_request_id")
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    NM_HOST_ADDR_FIELD_NUMBER: _ClassVar[int]
    APP_SUBMITTER_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    EXPIRY_TIME_STAMP_FIELD_NUMBER: _ClassVar[int]
    MASTER_KEY_ID_FIELD_NUMBER: _ClassVar[int]
    RM_IDENTIFIER_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    CREATION_TIME_FIELD_NUMBER: _ClassVar[int]
    NODE_LABEL_EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_TYPE_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ALLOCATION_REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    container_id: ContainerId
    nm_host_addr: str
    app_submitter: str
    resource: Resource
    expiry_time_stamp: int
    master_key_id: int
    rm_identifier: int
    priority: Priority
    creation_time: int
    node_label_expression: str
    container_type: ContainerType
    execution_type: ExecutionType
    version: int
    allocation_request_id: int
    def __init__(self, container_id: _Optional[_Union[ContainerId, _Mapping]] = ..., nm_host_addr: _Optional[str] = ..., app_submitter: _Optional[str] = ..., resource: _Optional[_Union[Resource, _Mapping]] = ..., expiry_time_stamp: _Optional[int] = ..., master_key_id: _Optional[int] = ..., rm_identifier: _Optional[int] = ..., priority: _Optional[_Union[Priority, _Mapping]] = ..., creation_time: _Optional[int] = ..., node_label_expression: _Optional[str] = ..., container_type: _Optional[_Union[ContainerType, str]] = ..., execution_type: _Optional[_Union[ExecutionType, str]] = ..., version: _Optional[int] = ..., allocation_request_id: _Optional[int] = ...) -> None: ...

class ClientToAMTokenIdentifier(_message.Message):
    __slots__ = ("app_attempt_id", "client_name")
    APP_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    CLIENT_NAME_FIELD_NUMBER: _ClassVar[int]
    app_attempt_id: ApplicationAttemptId
    client_name: str
    def __init__(self, app_attempt_id: _Optional[_Union[ApplicationAttemptId, _Mapping]] = ..., client_name: _Optional[str] = ...) -> None: ...

class YARNDelegationTokenIdentifier(_message.Message):
    __slots__ = ("owner", "renewer", "real_user", "issue_date", "max_date", "sequence_number", "master_key_id")
    OWNER_FIELD_NUMBER: _ClassVar[int]
    RENEWER_FIELD_NUMBER: _ClassVar[int]
    REAL_USER_FIELD_NUMBER: _ClassVar[int]
    ISSUE_DATE_FIELD_NUMBER: _ClassVar[int]
    MAX_DATE_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    MASTER_KEY_ID_FIELD_NUMBER: _ClassVar[int]
    owner: str
    renewer: str
    real_user: str
    issue_date: int
    max_date: int
    sequence_number: int
    master_key_id: int
    def __init__(self, owner: _Optional[str] = ..., renewer: _Optional[str] = ..., real_user: _Optional[str] = ..., issue_date: _Optional[int] = ..., max_date: _Optional[int] = ..., sequence_number: _Optional[int] = ..., master_key_id: _Optional[int] = ...) -> None: ...

class URL(_message.Message):
    __slots__ = ("scheme", "host", "port", "file", "user_info")
    SCHEME_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    USER_INFO_FIELD_NUMBER: _ClassVar[int]
    scheme: str
    host: str
    port: int
    file: str
    user_info: str
    def __init__(self, scheme: _Optional[str] = ..., host: _Optional[str] = ..., port: _Optional[int] = ..., file: _Optional[str] = ..., user_info: _Optional[str] = ...) -> None: ...

class LocalResource(_message.Message):
    __slots__ = ("resource", "size", "timestamp", "type", "visibility", "pattern")
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    VISIBILITY_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    resource: URL
    size: int
    timestamp: int
    type: LocalResourceType
    visibility: LocalResourceVisibility
    pattern: str
    def __init__(self, resource: _Optional[_Union[URL, _Mapping]] = ..., size: _Optional[int] = ..., timestamp: _Optional[int] = ..., type: _Optional[_Union[LocalResourceType, str]] = ..., visibility: _Optional[_Union[LocalResourceVisibility, str]] = ..., pattern: _Optional[str] = ...) -> None: ...

class StringLocalResourceMap(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: LocalResource
    def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[LocalResource, _Mapping]] = ...) -> None: ...

class ApplicationACLMap(_message.Message):
    __slots__ = ("access_type", "acl")
    ACCESS_TYPE_FIELD_NUMBER: _ClassVar[int]
    ACL_FIELD_NUMBER: _ClassVar[int]
    access_type: ApplicationAccessType
    acl: str
    def __init__(self, access_type: _Optional[_Union[ApplicationAccessType, str]] = ..., acl: _Optional[str] = ...) -> None: ...

class ContainerRetryContext(_message.Message):
    __slots__ = ("retry_policy", "error_codes", "max_retries", "retry_interval", "failures_validity_interval")
    RETRY_POLICY_FIELD_NUMBER: _ClassVar[int]
    ERROR_CODES_FIELD_NUMBER: _ClassVar[int]
    MAX_RETRIES_FIELD_NUMBER: _ClassVar[int]
    RETRY_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    FAILURES_VALIDITY_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    retry_policy: ContainerRetryPolicy
    error_codes: _containers.RepeatedScalarFieldContainer[int]
    max_retries: int
    retry_interval: int
    failures_validity_interval: int
    def __init__(self, retry_policy: _Optional[_Union[ContainerRetryPolicy, str]] = ..., error_codes: _Optional[_Iterable[int]] = ..., max_retries: _Optional[int] = ..., retry_interval: _Optional[int] = ..., failures_validity_interval: _Optional[int] = ...) -> None: ...

class ContainerLaunchContext(_message.Message):
    __slots__ = ("local_resources", "tokens", "service_data", "environment", "command", "application_acls", "container_retry_context")
    LOCAL_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    SERVICE_DATA_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_ACLS_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_RETRY_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    local_resources: _containers.RepeatedCompositeFieldContainer[StringLocalResourceMap]
    tokens: bytes
    service_data: _containers.RepeatedCompositeFieldContainer[StringBytesMap]
    environment: _containers.RepeatedCompositeFieldContainer[StringStringMap]
    command: _containers.RepeatedScalarFieldContainer[str]
    application_acls: _containers.RepeatedCompositeFieldContainer[ApplicationACLMap]
    container_retry_context: ContainerRetryContext
    def __init__(self, local_resources: _Optional[_Iterable[_Union[StringLocalResourceMap, _Mapping]]] = ..., tokens: _Optional[bytes] = ..., service_data: _Optional[_Iterable[_Union[StringBytesMap, _Mapping]]] = ..., environment: _Optional[_Iterable[_Union[StringStringMap, _Mapping]]] = ..., command: _Optional[_Iterable[str]] = ..., application_acls: _Optional[_Iterable[_Union[ApplicationACLMap, _Mapping]]] = ..., container_retry_context: _Optional[_Union[ContainerRetryContext, _Mapping]] = ...) -> None: ...

class Container(_message.Message):
    __slots__ = ("id", "node_id", "node_http_address", "resource", "priority", "container_token", "execution_type", "allocation_request_id", "version")
    ID_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    NODE_HTTP_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_TOKEN_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    ALLOCATION_REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    id: ContainerId
    node_id: NodeId
    node_http_address: str
    resource: Resource
    priority: Priority
    container_token: Token
    execution_type: ExecutionType
    allocation_request_id: int
    version: int
    def __init__(self, id: _Optional[_Union[ContainerId, _Mapping]] = ..., node_id: _Optional[_Union[NodeId, _Mapping]] = ..., node_http_address: _Optional[str] = ..., resource: _Optional[_Union[Resource, _Mapping]] = ..., priority: _Optional[_Union[Priority, _Mapping]] = ..., container_token: _Optional[_Union[Token, _Mapping]] = ..., execution_type: _Optional[_Union[ExecutionType, str]] = ..., allocation_request_id: _Optional[int] = ..., version: _Optional[int] = ...) -> None: ...

class ContainerStatus(_message.Message):
    __slots__ = ("container_id", "state", "diagnostics", "exit_status", "capability", "execution_type", "container_attributes", "container_sub_state")
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    EXIT_STATUS_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_SUB_STATE_FIELD_NUMBER: _ClassVar[int]
    container_id: ContainerId
    state: ContainerState
    diagnostics: str
    exit_status: int
    capability: Resource
    execution_type: ExecutionType
    container_attributes: _containers.RepeatedCompositeFieldContainer[StringStringMap]
    container_sub_state: ContainerSubState
    def __init__(self, container_id: _Optional[_Union[ContainerId, _Mapping]] = ..., state: _Optional[_Union[ContainerState, str]] = ..., diagnostics: _Optional[str] = ..., exit_status: _Optional[int] = ..., capability: _Optional[_Union[Resource, _Mapping]] = ..., execution_type: _Optional[_Union[ExecutionType, str]] = ..., container_attributes: _Optional[_Iterable[_Union[StringStringMap, _Mapping]]] = ..., container_sub_state: _Optional[_Union[ContainerSubState, str]] = ...) -> None: ...

class ContainerReport(_message.Message):
    __slots__ = ("container_id", "resource", "node_id", "priority", "creation_time", "finish_time", "diagnostics_info", "log_url", "container_exit_status", "container_state", "node_http_address", "execution_type", "exposed_ports")
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    CREATION_TIME_FIELD_NUMBER: _ClassVar[int]
    FINISH_TIME_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_INFO_FIELD_NUMBER: _ClassVar[int]
    LOG_URL_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_EXIT_STATUS_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_STATE_FIELD_NUMBER: _ClassVar[int]
    NODE_HTTP_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    EXPOSED_PORTS_FIELD_NUMBER: _ClassVar[int]
    container_id: ContainerId
    resource: Resource
    node_id: NodeId
    priority: Priority
    creation_time: int
    finish_time: int
    diagnostics_info: str
    log_url: str
    container_exit_status: int
    container_state: ContainerState
    node_http_address: str
    execution_type: ExecutionType
    exposed_ports: str
    def __init__(self, container_id: _Optional[_Union[ContainerId, _Mapping]] = ..., resource: _Optional[_Union[Resource, _Mapping]] = ..., node_id: _Optional[_Union[NodeId, _Mapping]] = ..., priority: _Optional[_Union[Priority, _Mapping]] = ..., creation_time: _Optional[int] = ..., finish_time: _Optional[int] = ..., diagnostics_info: _Optional[str] = ..., log_url: _Optional[str] = ..., container_exit_status: _Optional[int] = ..., container_state: _Optional[_Union[ContainerState, str]] = ..., node_http_address: _Optional[str] = ..., execution_type: _Optional[_Union[ExecutionType, str]] = ..., exposed_ports: _Optional[str] = ...) -> None: ...

class ExecutionTypeRequest(_message.Message):
    __slots__ = ("execution_type", "enforce_execution_type")
    EXECUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    ENFORCE_EXECUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    execution_type: ExecutionType
    enforce_execution_type: bool
    def __init__(self, execution_type: _Optional[_Union[ExecutionType, str]] = ..., enforce_execution_type: _Optional[bool] = ...) -> None: ...

class ResourceRequest(_message.Message):
    __slots__ = ("priority", "resource_name", "capability", "num_containers", "relax_locality", "node_label_expression", "execution_type_request", "allocation_request_id")
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_NAME_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    NUM_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    RELAX_LOCALITY_FIELD_NUMBER: _ClassVar[int]
    NODE_LABEL_EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_TYPE_REQUEST_FIELD_NUMBER: _ClassVar[int]
    ALLOCATION_REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    priority: Priority
    resource_name: str
    capability: Resource
    num_containers: int
    relax_locality: bool
    node_label_expression: str
    execution_type_request: ExecutionTypeRequest
    allocation_request_id: int
    def __init__(self, priority: _Optional[_Union[Priority, _Mapping]] = ..., resource_name: _Optional[str] = ..., capability: _Optional[_Union[Resource, _Mapping]] = ..., num_containers: _Optional[int] = ..., relax_locality: _Optional[bool] = ..., node_label_expression: _Optional[str] = ..., execution_type_request: _Optional[_Union[ExecutionTypeRequest, _Mapping]] = ..., allocation_request_id: _Optional[int] = ...) -> None: ...

class ApplicationTimeoutMap(_message.Message):
    __slots__ = ("application_timeout_type", "timeout")
    APPLICATION_TIMEOUT_TYPE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    application_timeout_type: ApplicationTimeoutType
    timeout: int
    def __init__(self, application_timeout_type: _Optional[_Union[ApplicationTimeoutType, str]] = ..., timeout: _Optional[int] = ...) -> None: ...

class ApplicationUpdateTimeoutMap(_message.Message):
    __slots__ = ("application_timeout_type", "expire_time")
    APPLICATION_TIMEOUT_TYPE_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    application_timeout_type: ApplicationTimeoutType
    expire_time: str
    def __init__(self, application_timeout_type: _Optional[_Union[ApplicationTimeoutType, str]] = ..., expire_time: _Optional[str] = ...) -> None: ...

class ApplicationTimeout(_message.Message):
    __slots__ = ("application_timeout_type", "expire_time", "remaining_time")
    APPLICATION_TIMEOUT_TYPE_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    REMAINING_TIME_FIELD_NUMBER: _ClassVar[int]
    application_timeout_type: ApplicationTimeoutType
    expire_time: str
    remaining_time: int
    def __init__(self, application_timeout_type: _Optional[_Union[ApplicationTimeoutType, str]] = ..., expire_time: _Optional[str] = ..., remaining_time: _Optional[int] = ...) -> None: ...

class AppTimeoutsMap(_message.Message):
    __slots__ = ("application_timeout_type", "application_timeout")
    APPLICATION_TIMEOUT_TYPE_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    application_timeout_type: ApplicationTimeoutType
    application_timeout: ApplicationTimeout
    def __init__(self, application_timeout_type: _Optional[_Union[ApplicationTimeoutType, str]] = ..., application_timeout: _Optional[_Union[ApplicationTimeout, _Mapping]] = ...) -> None: ...

class ApplicationSubmissionContext(_message.Message):
    __slots__ = ("application_id", "application_name", "queue", "priority", "am_container_spec", "cancel_tokens_when_complete", "unmanaged_am", "max_app_attempts", "resource", "application_type", "keep_containers_across_application_attempts", "application_tags", "attempt_failures_validity_interval", "reservation_id", "node_label_expression", "am_container_resource_request", "application_timeouts")
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_NAME_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    AM_CONTAINER_SPEC_FIELD_NUMBER: _ClassVar[int]
    CANCEL_TOKENS_WHEN_COMPLETE_FIELD_NUMBER: _ClassVar[int]
    UNMANAGED_AM_FIELD_NUMBER: _ClassVar[int]
    MAX_APP_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_TYPE_FIELD_NUMBER: _ClassVar[int]
    KEEP_CONTAINERS_ACROSS_APPLICATION_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_TAGS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FAILURES_VALIDITY_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    RESERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    NODE_LABEL_EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    AM_CONTAINER_RESOURCE_REQUEST_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_TIMEOUTS_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    application_name: str
    queue: str
    priority: Priority
    am_container_spec: ContainerLaunchContext
    cancel_tokens_when_complete: bool
    unmanaged_am: bool
    max_app_attempts: int
    resource: Resource
    application_type: str
    keep_containers_across_application_attempts: bool
    application_tags: _containers.RepeatedScalarFieldContainer[str]
    attempt_failures_validity_interval: int
    reservation_id: ReservationId
    node_label_expression: str
    am_container_resource_request: _containers.RepeatedCompositeFieldContainer[ResourceRequest]
    application_timeouts: _containers.RepeatedCompositeFieldContainer[ApplicationTimeoutMap]
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ..., application_name: _Optional[str] = ..., queue: _Optional[str] = ..., priority: _Optional[_Union[Priority, _Mapping]] = ..., am_container_spec: _Optional[_Union[ContainerLaunchContext, _Mapping]] = ..., cancel_tokens_when_complete: _Optional[bool] = ..., unmanaged_am: _Optional[bool] = ..., max_app_attempts: _Optional[int] = ..., resource: _Optional[_Union[Resource, _Mapping]] = ..., application_type: _Optional[str] = ..., keep_containers_across_application_attempts: _Optional[bool] = ..., application_tags: _Optional[_Iterable[str]] = ..., attempt_failures_validity_interval: _Optional[int] = ..., reservation_id: _Optional[_Union[ReservationId, _Mapping]] = ..., node_label_expression: _Optional[str] = ..., am_container_resource_request: _Optional[_Iterable[_Union[ResourceRequest, _Mapping]]] = ..., application_timeouts: _Optional[_Iterable[_Union[ApplicationTimeoutMap, _Mapping]]] = ...) -> None: ...

class ReservationId(_message.Message):
    __slots__ = ("id", "cluster_timestamp")
    ID_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    id: int
    cluster_timestamp: int
    def __init__(self, id: _Optional[int] = ..., cluster_timestamp: _Optional[int] = ...) -> None: ...

class ReservationRequest(_message.Message):
    __slots__ = ("capability", "num_containers", "concurrency", "duration")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    NUM_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    capability: Resource
    num_containers: int
    concurrency: int
    duration: int
    def __init__(self, capability: _Optional[_Union[Resource, _Mapping]] = ..., num_containers: _Optional[int] = ..., concurrency: _Optional[int] = ..., duration: _Optional[int] = ...) -> None: ...

class ReservationRequests(_message.Message):
    __slots__ = ("reservation_resources", "interpreter")
    RESERVATION_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    INTERPRETER_FIELD_NUMBER: _ClassVar[int]
    reservation_resources: _containers.RepeatedCompositeFieldContainer[ReservationRequest]
    interpreter: ReservationRequestInterpreter
    def __init__(self, reservation_resources: _Optional[_Iterable[_Union[ReservationRequest, _Mapping]]] = ..., interpreter: _Optional[_Union[ReservationRequestInterpreter, str]] = ...) -> None: ...

class ReservationDefinition(_message.Message):
    __slots__ = ("reservation_requests", "arrival", "deadline", "reservation_name", "recurrence_expression")
    RESERVATION_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    ARRIVAL_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    RESERVATION_NAME_FIELD_NUMBER: _ClassVar[int]
    RECURRENCE_EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    reservation_requests: ReservationRequests
    arrival: int
    deadline: int
    reservation_name: str
    recurrence_expression: str
    def __init__(self, reservation_requests: _Optional[_Union[ReservationRequests, _Mapping]] = ..., arrival: _Optional[int] = ..., deadline: _Optional[int] = ..., reservation_name: _Optional[str] = ..., recurrence_expression: _Optional[str] = ...) -> None: ...

class ResourceAllocationRequest(_message.Message):
    __slots__ = ("start_time", "end_time", "resource")
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    start_time: int
    end_time: int
    resource: Resource
    def __init__(self, start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., resource: _Optional[_Union[Resource, _Mapping]] = ...) -> None: ...

class ReservationAllocationState(_message.Message):
    __slots__ = ("reservation_definition", "allocation_requests", "start_time", "end_time", "user", "contains_gangs", "acceptance_time", "reservation_id")
    RESERVATION_DEFINITION_FIELD_NUMBER: _ClassVar[int]
    ALLOCATION_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CONTAINS_GANGS_FIELD_NUMBER: _ClassVar[int]
    ACCEPTANCE_TIME_FIELD_NUMBER: _ClassVar[int]
    RESERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    reservation_definition: ReservationDefinition
    allocation_requests: _containers.RepeatedCompositeFieldContainer[ResourceAllocationRequest]
    start_time: int
    end_time: int
    user: str
    contains_gangs: bool
    acceptance_time: int
    reservation_id: ReservationId
    def __init__(self, reservation_definition: _Optional[_Union[ReservationDefinition, _Mapping]] = ..., allocation_requests: _Optional[_Iterable[_Union[ResourceAllocationRequest, _Mapping]]] = ..., start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., user: _Optional[str] = ..., contains_gangs: _Optional[bool] = ..., acceptance_time: _Optional[int] = ..., reservation_id: _Optional[_Union[ReservationId, _Mapping]] = ...) -> None: ...

class GetNewReservationRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetNewReservationResponse(_message.Message):
    __slots__ = ("reservation_id",)
    RESERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    reservation_id: ReservationId
    def __init__(self, reservation_id: _Optional[_Union[ReservationId, _Mapping]] = ...) -> None: ...

class ReservationSubmissionRequest(_message.Message):
    __slots__ = ("queue", "reservation_definition", "reservation_id")
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    RESERVATION_DEFINITION_FIELD_NUMBER: _ClassVar[int]
    RESERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    queue: str
    reservation_definition: ReservationDefinition
    reservation_id: ReservationId
    def __init__(self, queue: _Optional[str] = ..., reservation_definition: _Optional[_Union[ReservationDefinition, _Mapping]] = ..., reservation_id: _Optional[_Union[ReservationId, _Mapping]] = ...) -> None: ...

class ReservationSubmissionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReservationUpdateRequest(_message.Message):
    __slots__ = ("reservation_definition", "reservation_id")
    RESERVATION_DEFINITION_FIELD_NUMBER: _ClassVar[int]
    RESERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    reservation_definition: ReservationDefinition
    reservation_id: ReservationId
    def __init__(self, reservation_definition: _Optional[_Union[ReservationDefinition, _Mapping]] = ..., reservation_id: _Optional[_Union[ReservationId, _Mapping]] = ...) -> None: ...

class ReservationUpdateResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReservationDeleteRequest(_message.Message):
    __slots__ = ("reservation_id",)
    RESERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    reservation_id: ReservationId
    def __init__(self, reservation_id: _Optional[_Union[ReservationId, _Mapping]] = ...) -> None: ...

class ReservationDeleteResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReservationListRequest(_message.Message):
    __slots__ = ("queue", "reservation_id", "start_time", "end_time", "include_resource_allocations")
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    RESERVATION_ID_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_RESOURCE_ALLOCATIONS_FIELD_NUMBER: _ClassVar[int]
    queue: str
    reservation_id: str
    start_time: int
    end_time: int
    include_resource_allocations: bool
    def __init__(self, queue: _Optional[str] = ..., reservation_id: _Optional[str] = ..., start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., include_resource_allocations: _Optional[bool] = ...) -> None: ...

class ReservationListResponse(_message.Message):
    __slots__ = ("reservations",)
    RESERVATIONS_FIELD_NUMBER: _ClassVar[int]
    reservations: _containers.RepeatedCompositeFieldContainer[ReservationAllocationState]
    def __init__(self, reservations: _Optional[_Iterable[_Union[ReservationAllocationState, _Mapping]]] = ...) -> None: ...

class ApplicationResourceUsageReport(_message.Message):
    __slots__ = ("num_used_containers", "num_reserved_containers", "used_resources", "reserved_resources", "needed_resources", "memory_seconds", "vcore_seconds", "queue_usage_percentage", "cluster_usage_percentage", "preempted_memory_seconds", "preempted_vcore_seconds", "application_resource_usage_map", "application_preempted_resource_usage_map")
    NUM_USED_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    NUM_RESERVED_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    USED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RESERVED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    NEEDED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    VCORE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    QUEUE_USAGE_PERCENTAGE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_USAGE_PERCENTAGE_FIELD_NUMBER: _ClassVar[int]
    PREEMPTED_MEMORY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PREEMPTED_VCORE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_RESOURCE_USAGE_MAP_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_PREEMPTED_RESOURCE_USAGE_MAP_FIELD_NUMBER: _ClassVar[int]
    num_used_containers: int
    num_reserved_containers: int
    used_resources: Resource
    reserved_resources: Resource
    needed_resources: Resource
    memory_seconds: int
    vcore_seconds: int
    queue_usage_percentage: float
    cluster_usage_percentage: float
    preempted_memory_seconds: int
    preempted_vcore_seconds: int
    application_resource_usage_map: _containers.RepeatedCompositeFieldContainer[StringLongMap]
    application_preempted_resource_usage_map: _containers.RepeatedCompositeFieldContainer[StringLongMap]
    def __init__(self, num_used_containers: _Optional[int] = ..., num_reserved_containers: _Optional[int] = ..., used_resources: _Optional[_Union[Resource, _Mapping]] = ..., reserved_resources: _Optional[_Union[Resource, _Mapping]] = ..., needed_resources: _Optional[_Union[Resource, _Mapping]] = ..., memory_seconds: _Optional[int] = ..., vcore_seconds: _Optional[int] = ..., queue_usage_percentage: _Optional[float] = ..., cluster_usage_percentage: _Optional[float] = ..., preempted_memory_seconds: _Optional[int] = ..., preempted_vcore_seconds: _Optional[int] = ..., application_resource_usage_map: _Optional[_Iterable[_Union[StringLongMap, _Mapping]]] = ..., application_preempted_resource_usage_map: _Optional[_Iterable[_Union[StringLongMap, _Mapping]]] = ...) -> None: ...

class ApplicationReport(_message.Message):
    __slots__ = ("application_id", "user", "queue", "name", "host", "rpc_port", "client_to_am_token", "yarn_application_state", "tracking_url", "diagnostics", "start_time", "finish_time", "final_application_status", "app_resource_usage", "original_tracking_url", "current_application_attempt_id", "progress", "application_type", "am_rm_token", "application_tags", "log_aggregation_status", "unmanaged_application", "priority", "app_node_label_expression", "am_node_label_expression", "app_timeouts", "launch_time", "submit_time")
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    RPC_PORT_FIELD_NUMBER: _ClassVar[int]
    CLIENT_TO_AM_TOKEN_FIELD_NUMBER: _ClassVar[int]
    YARN_APPLICATION_STATE_FIELD_NUMBER: _ClassVar[int]
    TRACKING_URL_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    FINISH_TIME_FIELD_NUMBER: _ClassVar[int]
    FINAL_APPLICATION_STATUS_FIELD_NUMBER: _ClassVar[int]
    APP_RESOURCE_USAGE_FIELD_NUMBER: _ClassVar[int]
    ORIGINAL_TRACKING_URL_FIELD_NUMBER: _ClassVar[int]
    CURRENT_APPLICATION_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_TYPE_FIELD_NUMBER: _ClassVar[int]
    AM_RM_TOKEN_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_TAGS_FIELD_NUMBER: _ClassVar[int]
    LOG_AGGREGATION_STATUS_FIELD_NUMBER: _ClassVar[int]
    UNMANAGED_APPLICATION_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    APP_NODE_LABEL_EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    AM_NODE_LABEL_EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    APP_TIMEOUTS_FIELD_NUMBER: _ClassVar[int]
    LAUNCH_TIME_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_TIME_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    user: str
    queue: str
    name: str
    host: str
    rpc_port: int
    client_to_am_token: Token
    yarn_application_state: YarnApplicationState
    tracking_url: str
    diagnostics: str
    start_time: int
    finish_time: int
    final_application_status: FinalApplicationStatus
    app_resource_usage: ApplicationResourceUsageReport
    original_tracking_url: str
    current_application_attempt_id: ApplicationAttemptId
    progress: float
    application_type: str
    am_rm_token: Token
    application_tags: _containers.RepeatedScalarFieldContainer[str]
    log_aggregation_status: LogAggregationStatus
    unmanaged_application: bool
    priority: Priority
    app_node_label_expression: str
    am_node_label_expression: str
    app_timeouts: _containers.RepeatedCompositeFieldContainer[AppTimeoutsMap]
    launch_time: int
    submit_time: int
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ..., user: _Optional[str] = ..., queue: _Optional[str] = ..., name: _Optional[str] = ..., host: _Optional[str] = ..., rpc_port: _Optional[int] = ..., client_to_am_token: _Optional[_Union[Token, _Mapping]] = ..., yarn_application_state: _Optional[_Union[YarnApplicationState, str]] = ..., tracking_url: _Optional[str] = ..., diagnostics: _Optional[str] = ..., start_time: _Optional[int] = ..., finish_time: _Optional[int] = ..., final_application_status: _Optional[_Union[FinalApplicationStatus, str]] = ..., app_resource_usage: _Optional[_Union[ApplicationResourceUsageReport, _Mapping]] = ..., original_tracking_url: _Optional[str] = ..., current_application_attempt_id: _Optional[_Union[ApplicationAttemptId, _Mapping]] = ..., progress: _Optional[float] = ..., application_type: _Optional[str] = ..., am_rm_token: _Optional[_Union[Token, _Mapping]] = ..., application_tags: _Optional[_Iterable[str]] = ..., log_aggregation_status: _Optional[_Union[LogAggregationStatus, str]] = ..., unmanaged_application: _Optional[bool] = ..., priority: _Optional[_Union[Priority, _Mapping]] = ..., app_node_label_expression: _Optional[str] = ..., am_node_label_expression: _Optional[str] = ..., app_timeouts: _Optional[_Iterable[_Union[AppTimeoutsMap, _Mapping]]] = ..., launch_time: _Optional[int] = ..., submit_time: _Optional[int] = ...) -> None: ...

class ApplicationAttemptReport(_message.Message):
    __slots__ = ("application_attempt_id", "host", "rpc_port", "tracking_url", "diagnostics", "yarn_application_attempt_state", "am_container_id", "original_tracking_url", "start_time", "finish_time")
    APPLICATION_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    RPC_PORT_FIELD_NUMBER: _ClassVar[int]
    TRACKING_URL_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    YARN_APPLICATION_ATTEMPT_STATE_FIELD_NUMBER: _ClassVar[int]
    AM_CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    ORIGINAL_TRACKING_URL_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    FINISH_TIME_FIELD_NUMBER: _ClassVar[int]
    application_attempt_id: ApplicationAttemptId
    host: str
    rpc_port: int
    tracking_url: str
    diagnostics: str
    yarn_application_attempt_state: YarnApplicationAttemptState
    am_container_id: ContainerId
    original_tracking_url: str
    start_time: int
    finish_time: int
    def __init__(self, application_attempt_id: _Optional[_Union[ApplicationAttemptId, _Mapping]] = ..., host: _Optional[str] = ..., rpc_port: _Optional[int] = ..., tracking_url: _Optional[str] = ..., diagnostics: _Optional[str] = ..., yarn_application_attempt_state: _Optional[_Union[YarnApplicationAttemptState, str]] = ..., am_container_id: _Optional[_Union[ContainerId, _Mapping]] = ..., original_tracking_url: _Optional[str] = ..., start_time: _Optional[int] = ..., finish_time: _Optional[int] = ...) -> None: ...

class NodeAttributeKey(_message.Message):
    __slots__ = ("attribute_prefix", "attribute_name")
    ATTRIBUTE_PREFIX_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_NAME_FIELD_NUMBER: _ClassVar[int]
    attribute_prefix: str
    attribute_name: str
    def __init__(self, attribute_prefix: _Optional[str] = ..., attribute_name: _Optional[str] = ...) -> None: ...

class NodeAttribute(_message.Message):
    __slots__ = ("attribute_key", "attribute_type", "attribute_value")
    ATTRIBUTE_KEY_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_TYPE_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_VALUE_FIELD_NUMBER: _ClassVar[int]
    attribute_key: NodeAttributeKey
    attribute_type: NodeAttributeType
    attribute_value: str
    def __init__(self, attribute_key: _Optional[_Union[NodeAttributeKey, _Mapping]] = ..., attribute_type: _Optional[_Union[NodeAttributeType, str]] = ..., attribute_value: _Optional[str] = ...) -> None: ...

class NodeAttributeInfo(_message.Message):
    __slots__ = ("attribute_key", "attribute_type")
    ATTRIBUTE_KEY_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_TYPE_FIELD_NUMBER: _ClassVar[int]
    attribute_key: NodeAttributeKey
    attribute_type: NodeAttributeType
    def __init__(self, attribute_key: _Optional[_Union[NodeAttributeKey, _Mapping]] = ..., attribute_type: _Optional[_Union[NodeAttributeType, str]] = ...) -> None: ...

class NodeToAttributeValue(_message.Message):
    __slots__ = ("hostname", "attribute_value")
    HOSTNAME_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_VALUE_FIELD_NUMBER: _ClassVar[int]
    hostname: str
    attribute_value: str
    def __init__(self, hostname: _Optional[str] = ..., attribute_value: _Optional[str] = ...) -> None: ...

class AttributeToNodes(_message.Message):
    __slots__ = ("node_attribute", "node_value_map")
    NODE_ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    NODE_VALUE_MAP_FIELD_NUMBER: _ClassVar[int]
    node_attribute: NodeAttributeKey
    node_value_map: _containers.RepeatedCompositeFieldContainer[NodeToAttributeValue]
    def __init__(self, node_attribute: _Optional[_Union[NodeAttributeKey, _Mapping]] = ..., node_value_map: _Optional[_Iterable[_Union[NodeToAttributeValue, _Mapping]]] = ...) -> None: ...

class NodeToAttributes(_message.Message):
    __slots__ = ("node", "node_attributes")
    NODE_FIELD_NUMBER: _ClassVar[int]
    NODE_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    node: str
    node_attributes: _containers.RepeatedCompositeFieldContainer[NodeAttribute]
    def __init__(self, node: _Optional[str] = ..., node_attributes: _Optional[_Iterable[_Union[NodeAttribute, _Mapping]]] = ...) -> None: ...

class NodeLabel(_message.Message):
    __slots__ = ("name", "is_exclusive")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IS_EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    name: str
    is_exclusive: bool
    def __init__(self, name: _Optional[str] = ..., is_exclusive: _Optional[bool] = ...) -> None: ...

class NodeIdToLabels(_message.Message):
    __slots__ = ("node_id", "node_labels")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    node_id: NodeId
    node_labels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, node_id: _Optional[_Union[NodeId, _Mapping]] = ..., node_labels: _Optional[_Iterable[str]] = ...) -> None: ...

class LabelsToNodeIds(_message.Message):
    __slots__ = ("node_labels", "node_id")
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    node_labels: str
    node_id: _containers.RepeatedCompositeFieldContainer[NodeId]
    def __init__(self, node_labels: _Optional[str] = ..., node_id: _Optional[_Iterable[_Union[NodeId, _Mapping]]] = ...) -> None: ...

class ResourceUtilization(_message.Message):
    __slots__ = ("pmem", "vmem", "cpu")
    PMEM_FIELD_NUMBER: _ClassVar[int]
    VMEM_FIELD_NUMBER: _ClassVar[int]
    CPU_FIELD_NUMBER: _ClassVar[int]
    pmem: int
    vmem: int
    cpu: float
    def __init__(self, pmem: _Optional[int] = ..., vmem: _Optional[int] = ..., cpu: _Optional[float] = ...) -> None: ...

class NodeReport(_message.Message):
    __slots__ = ("node_id", "http_address", "rack_name", "used", "capability", "num_containers", "node_state", "health_report", "last_health_report_time", "node_labels", "containers_utilization", "node_utilization", "decommissioning_timeout", "node_update_type", "node_attributes")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    HTTP_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    RACK_NAME_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    NUM_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    NODE_STATE_FIELD_NUMBER: _ClassVar[int]
    HEALTH_REPORT_FIELD_NUMBER: _ClassVar[int]
    LAST_HEALTH_REPORT_TIME_FIELD_NUMBER: _ClassVar[int]
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_UTILIZATION_FIELD_NUMBER: _ClassVar[int]
    NODE_UTILIZATION_FIELD_NUMBER: _ClassVar[int]
    DECOMMISSIONING_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    NODE_UPDATE_TYPE_FIELD_NUMBER: _ClassVar[int]
    NODE_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    node_id: NodeId
    http_address: str
    rack_name: str
    used: Resource
    capability: Resource
    num_containers: int
    node_state: NodeState
    health_report: str
    last_health_report_time: int
    node_labels: _containers.RepeatedScalarFieldContainer[str]
    containers_utilization: ResourceUtilization
    node_utilization: ResourceUtilization
    decommissioning_timeout: int
    node_update_type: NodeUpdateType
    node_attributes: _containers.RepeatedCompositeFieldContainer[NodeAttribute]
    def __init__(self, node_id: _Optional[_Union[NodeId, _Mapping]] = ..., http_address: _Optional[str] = ..., rack_name: _Optional[str] = ..., used: _Optional[_Union[Resource, _Mapping]] = ..., capability: _Optional[_Union[Resource, _Mapping]] = ..., num_containers: _Optional[int] = ..., node_state: _Optional[_Union[NodeState, str]] = ..., health_report: _Optional[str] = ..., last_health_report_time: _Optional[int] = ..., node_labels: _Optional[_Iterable[str]] = ..., containers_utilization: _Optional[_Union[ResourceUtilization, _Mapping]] = ..., node_utilization: _Optional[_Union[ResourceUtilization, _Mapping]] = ..., decommissioning_timeout: _Optional[int] = ..., node_update_type: _Optional[_Union[NodeUpdateType, str]] = ..., node_attributes: _Optional[_Iterable[_Union[NodeAttribute, _Mapping]]] = ...) -> None: ...

class YarnClusterMetrics(_message.Message):
    __slots__ = ("num_node_managers", "num_decommissioned_nms", "num_active_nms", "num_lost_nms", "num_unhealthy_nms", "num_rebooted_nms", "num_decommissioning_nms", "num_shutdown_nms")
    NUM_NODE_MANAGERS_FIELD_NUMBER: _ClassVar[int]
    NUM_DECOMMISSIONED_NMS_FIELD_NUMBER: _ClassVar[int]
    NUM_ACTIVE_NMS_FIELD_NUMBER: _ClassVar[int]
    NUM_LOST_NMS_FIELD_NUMBER: _ClassVar[int]
    NUM_UNHEALTHY_NMS_FIELD_NUMBER: _ClassVar[int]
    NUM_REBOOTED_NMS_FIELD_NUMBER: _ClassVar[int]
    NUM_DECOMMISSIONING_NMS_FIELD_NUMBER: _ClassVar[int]
    NUM_SHUTDOWN_NMS_FIELD_NUMBER: _ClassVar[int]
    num_node_managers: int
    num_decommissioned_nms: int
    num_active_nms: int
    num_lost_nms: int
    num_unhealthy_nms: int
    num_rebooted_nms: int
    num_decommissioning_nms: int
    num_shutdown_nms: int
    def __init__(self, num_node_managers: _Optional[int] = ..., num_decommissioned_nms: _Optional[int] = ..., num_active_nms: _Optional[int] = ..., num_lost_nms: _Optional[int] = ..., num_unhealthy_nms: _Optional[int] = ..., num_rebooted_nms: _Optional[int] = ..., num_decommissioning_nms: _Optional[int] = ..., num_shutdown_nms: _Optional[int] = ...) -> None: ...

class QueueStatistics(_message.Message):
    __slots__ = ("num_apps_submitted", "num_apps_running", "num_apps_pending", "num_apps_completed", "num_apps_killed", "num_apps_failed", "num_active_users", "available_memory_mb", "allocated_memory_mb", "pending_memory_mb", "reserved_memory_mb", "available_vcores", "allocated_vcores", "pending_vcores", "reserved_vcores", "allocated_containers", "pending_containers", "reserved_containers")
    NUM_APPS_SUBMITTED_FIELD_NUMBER: _ClassVar[int]
    NUM_APPS_RUNNING_FIELD_NUMBER: _ClassVar[int]
    NUM_APPS_PENDING_FIELD_NUMBER: _ClassVar[int]
    NUM_APPS_COMPLETED_FIELD_NUMBER: _ClassVar[int]
    NUM_APPS_KILLED_FIELD_NUMBER: _ClassVar[int]
    NUM_APPS_FAILED_FIELD_NUMBER: _ClassVar[int]
    NUM_ACTIVE_USERS_FIELD_NUMBER: _ClassVar[int]
    AVAILABLE_MEMORY_MB_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_MEMORY_MB_FIELD_NUMBER: _ClassVar[int]
    PENDING_MEMORY_MB_FIELD_NUMBER: _ClassVar[int]
    RESERVED_MEMORY_MB_FIELD_NUMBER: _ClassVar[int]
    AVAILABLE_VCORES_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_VCORES_FIELD_NUMBER: _ClassVar[int]
    PENDING_VCORES_FIELD_NUMBER: _ClassVar[int]
    RESERVED_VCORES_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    PENDING_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    RESERVED_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    num_apps_submitted: int
    num_apps_running: int
    num_apps_pending: int
    num_apps_completed: int
    num_apps_killed: int
    num_apps_failed: int
    num_active_users: int
    available_memory_mb: int
    allocated_memory_mb: int
    pending_memory_mb: int
    reserved_memory_mb: int
    available_vcores: int
    allocated_vcores: int
    pending_vcores: int
    reserved_vcores: int
    allocated_containers: int
    pending_containers: int
    reserved_containers: int
    def __init__(self, num_apps_submitted: _Optional[int] = ..., num_apps_running: _Optional[int] = ..., num_apps_pending: _Optional[int] = ..., num_apps_completed: _Optional[int] = ..., num_apps_killed: _Optional[int] = ..., num_apps_failed: _Optional[int] = ..., num_active_users: _Optional[int] = ..., available_memory_mb: _Optional[int] = ..., allocated_memory_mb: _Optional[int] = ..., pending_memory_mb: _Optional[int] = ..., reserved_memory_mb: _Optional[int] = ..., available_vcores: _Optional[int] = ..., allocated_vcores: _Optional[int] = ..., pending_vcores: _Optional[int] = ..., reserved_vcores: _Optional[int] = ..., allocated_containers: _Optional[int] = ..., pending_containers: _Optional[int] = ..., reserved_containers: _Optional[int] = ...) -> None: ...

class QueueConfigurations(_message.Message):
    __slots__ = ("capacity", "absolute_capacity", "max_capacity", "absolute_max_capacity", "max_ampercentage", "effective_min_capacity", "effective_max_capacity")
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    ABSOLUTE_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    MAX_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    ABSOLUTE_MAX_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    MAX_AMPERCENTAGE_FIELD_NUMBER: _ClassVar[int]
    EFFECTIVE_MIN_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    EFFECTIVE_MAX_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    capacity: float
    absolute_capacity: float
    max_capacity: float
    absolute_max_capacity: float
    max_ampercentage: float
    effective_min_capacity: Resource
    effective_max_capacity: Resource
    def __init__(self, capacity: _Optional[float] = ..., absolute_capacity: _Optional[float] = ..., max_capacity: _Optional[float] = ..., absolute_max_capacity: _Optional[float] = ..., max_ampercentage: _Optional[float] = ..., effective_min_capacity: _Optional[_Union[Resource, _Mapping]] = ..., effective_max_capacity: _Optional[_Union[Resource, _Mapping]] = ...) -> None: ...

class QueueConfigurationsMap(_message.Message):
    __slots__ = ("partition_name", "queue_configurations")
    PARTITION_NAME_FIELD_NUMBER: _ClassVar[int]
    QUEUE_CONFIGURATIONS_FIELD_NUMBER: _ClassVar[int]
    partition_name: str
    queue_configurations: QueueConfigurations
    def __init__(self, partition_name: _Optional[str] = ..., queue_configurations: _Optional[_Union[QueueConfigurations, _Mapping]] = ...) -> None: ...

class QueueInfo(_message.Message):
    __slots__ = ("queue_name", "capacity", "maximum_capacity", "current_capacity", "state", "child_queues", "applications", "accessible_node_labels", "default_node_label_expression", "queue_statistics", "preemption_disabled", "queue_configurations_map", "intra_queue_preemption_disabled", "weight", "queue_path", "max_parallel_apps", "scheduler_type")
    QUEUE_NAME_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    MAXIMUM_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    CURRENT_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CHILD_QUEUES_FIELD_NUMBER: _ClassVar[int]
    APPLICATIONS_FIELD_NUMBER: _ClassVar[int]
    ACCESSIBLE_NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_NODE_LABEL_EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    QUEUE_STATISTICS_FIELD_NUMBER: _ClassVar[int]
    PREEMPTION_DISABLED_FIELD_NUMBER: _ClassVar[int]
    QUEUE_CONFIGURATIONS_MAP_FIELD_NUMBER: _ClassVar[int]
    INTRA_QUEUE_PREEMPTION_DISABLED_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    QUEUE_PATH_FIELD_NUMBER: _ClassVar[int]
    MAX_PARALLEL_APPS_FIELD_NUMBER: _ClassVar[int]
    SCHEDULER_TYPE_FIELD_NUMBER: _ClassVar[int]
    queue_name: str
    capacity: float
    maximum_capacity: float
    current_capacity: float
    state: QueueState
    child_queues: _containers.RepeatedCompositeFieldContainer[QueueInfo]
    applications: _containers.RepeatedCompositeFieldContainer[ApplicationReport]
    accessible_node_labels: _containers.RepeatedScalarFieldContainer[str]
    default_node_label_expression: str
    queue_statistics: QueueStatistics
    preemption_disabled: bool
    queue_configurations_map: _containers.RepeatedCompositeFieldContainer[QueueConfigurationsMap]
    intra_queue_preemption_disabled: bool
    weight: float
    queue_path: str
    max_parallel_apps: int
    scheduler_type: str
    def __init__(self, queue_name: _Optional[str] = ..., capacity: _Optional[float] = ..., maximum_capacity: _Optional[float] = ..., current_capacity: _Optional[float] = ..., state: _Optional[_Union[QueueState, str]] = ..., child_queues: _Optional[_Iterable[_Union[QueueInfo, _Mapping]]] = ..., applications: _Optional[_Iterable[_Union[ApplicationReport, _Mapping]]] = ..., accessible_node_labels: _Optional[_Iterable[str]] = ..., default_node_label_expression: _Optional[str] = ..., queue_statistics: _Optional[_Union[QueueStatistics, _Mapping]] = ..., preemption_disabled: _Optional[bool] = ..., queue_configurations_map: _Optional[_Iterable[_Union[QueueConfigurationsMap, _Mapping]]] = ..., intra_queue_preemption_disabled: _Optional[bool] = ..., weight: _Optional[float] = ..., queue_path: _Optional[str] = ..., max_parallel_apps: _Optional[int] = ..., scheduler_type: _Optional[str] = ...) -> None: ...

class QueueUserACLInfo(_message.Message):
    __slots__ = ("queue_name", "user_acls")
    QUEUE_NAME_FIELD_NUMBER: _ClassVar[int]
    USER_ACLS_FIELD_NUMBER: _ClassVar[int]
    queue_name: str
    user_acls: _containers.RepeatedScalarFieldContainer[QueueACL]
    def __init__(self, queue_name: _Optional[str] = ..., user_acls: _Optional[_Iterable[_Union[QueueACL, str]]] = ...) -> None: ...

class GetNewApplicationRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetNewApplicationResponse(_message.Message):
    __slots__ = ("application_id", "maximum_capability")
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    MAXIMUM_CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    maximum_capability: Resource
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ..., maximum_capability: _Optional[_Union[Resource, _Mapping]] = ...) -> None: ...

class SubmitApplicationRequest(_message.Message):
    __slots__ = ("application_submission_context",)
    APPLICATION_SUBMISSION_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    application_submission_context: ApplicationSubmissionContext
    def __init__(self, application_submission_context: _Optional[_Union[ApplicationSubmissionContext, _Mapping]] = ...) -> None: ...

class SubmitApplicationResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetApplicationReportRequest(_message.Message):
    __slots__ = ("application_id",)
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ...) -> None: ...

class GetApplicationReportResponse(_message.Message):
    __slots__ = ("application_report",)
    APPLICATION_REPORT_FIELD_NUMBER: _ClassVar[int]
    application_report: ApplicationReport
    def __init__(self, application_report: _Optional[_Union[ApplicationReport, _Mapping]] = ...) -> None: ...

class GetApplicationsRequest(_message.Message):
    __slots__ = ("application_types", "application_states", "users", "queues", "limit", "start_begin", "start_end", "finish_begin", "finish_end", "application_tags", "scope", "name")
    APPLICATION_TYPES_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_STATES_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    START_BEGIN_FIELD_NUMBER: _ClassVar[int]
    START_END_FIELD_NUMBER: _ClassVar[int]
    FINISH_BEGIN_FIELD_NUMBER: _ClassVar[int]
    FINISH_END_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_TAGS_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    application_types: _containers.RepeatedScalarFieldContainer[str]
    application_states: _containers.RepeatedScalarFieldContainer[YarnApplicationState]
    users: _containers.RepeatedScalarFieldContainer[str]
    queues: _containers.RepeatedScalarFieldContainer[str]
    limit: int
    start_begin: int
    start_end: int
    finish_begin: int
    finish_end: int
    application_tags: _containers.RepeatedScalarFieldContainer[str]
    scope: ApplicationsRequestScope
    name: str
    def __init__(self, application_types: _Optional[_Iterable[str]] = ..., application_states: _Optional[_Iterable[_Union[YarnApplicationState, str]]] = ..., users: _Optional[_Iterable[str]] = ..., queues: _Optional[_Iterable[str]] = ..., limit: _Optional[int] = ..., start_begin: _Optional[int] = ..., start_end: _Optional[int] = ..., finish_begin: _Optional[int] = ..., finish_end: _Optional[int] = ..., application_tags: _Optional[_Iterable[str]] = ..., scope: _Optional[_Union[ApplicationsRequestScope, str]] = ..., name: _Optional[str] = ...) -> None: ...

class GetApplicationsResponse(_message.Message):
    __slots__ = ("applications",)
    APPLICATIONS_FIELD_NUMBER: _ClassVar[int]
    applications: _containers.RepeatedCompositeFieldContainer[ApplicationReport]
    def __init__(self, applications: _Optional[_Iterable[_Union[ApplicationReport, _Mapping]]] = ...) -> None: ...

class KillApplicationRequest(_message.Message):
    __slots__ = ("application_id", "diagnostics")
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    diagnostics: str
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ..., diagnostics: _Optional[str] = ...) -> None: ...

class KillApplicationResponse(_message.Message):
    __slots__ = ("is_kill_completed",)
    IS_KILL_COMPLETED_FIELD_NUMBER: _ClassVar[int]
    is_kill_completed: bool
    def __init__(self, is_kill_completed: _Optional[bool] = ...) -> None: ...

class FailApplicationAttemptRequest(_message.Message):
    __slots__ = ("application_attempt_id",)
    APPLICATION_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    application_attempt_id: ApplicationAttemptId
    def __init__(self, application_attempt_id: _Optional[_Union[ApplicationAttemptId, _Mapping]] = ...) -> None: ...

class FailApplicationAttemptResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class MoveApplicationAcrossQueuesRequest(_message.Message):
    __slots__ = ("application_id", "target_queue")
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    TARGET_QUEUE_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    target_queue: str
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ..., target_queue: _Optional[str] = ...) -> None: ...

class MoveApplicationAcrossQueuesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class UpdateApplicationPriorityRequest(_message.Message):
    __slots__ = ("application_id", "application_priority")
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_PRIORITY_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    application_priority: Priority
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ..., application_priority: _Optional[_Union[Priority, _Mapping]] = ...) -> None: ...

class UpdateApplicationPriorityResponse(_message.Message):
    __slots__ = ("application_priority",)
    APPLICATION_PRIORITY_FIELD_NUMBER: _ClassVar[int]
    application_priority: Priority
    def __init__(self, application_priority: _Optional[_Union[Priority, _Mapping]] = ...) -> None: ...

class UpdateApplicationTimeoutsRequest(_message.Message):
    __slots__ = ("application_id", "application_timeouts")
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_TIMEOUTS_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    application_timeouts: _containers.RepeatedCompositeFieldContainer[ApplicationUpdateTimeoutMap]
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ..., application_timeouts: _Optional[_Iterable[_Union[ApplicationUpdateTimeoutMap, _Mapping]]] = ...) -> None: ...

class UpdateApplicationTimeoutsResponse(_message.Message):
    __slots__ = ("application_timeouts",)
    APPLICATION_TIMEOUTS_FIELD_NUMBER: _ClassVar[int]
    application_timeouts: _containers.RepeatedCompositeFieldContainer[ApplicationUpdateTimeoutMap]
    def __init__(self, application_timeouts: _Optional[_Iterable[_Union[ApplicationUpdateTimeoutMap, _Mapping]]] = ...) -> None: ...

class GetApplicationAttemptReportRequest(_message.Message):
    __slots__ = ("application_attempt_id",)
    APPLICATION_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    application_attempt_id: ApplicationAttemptId
    def __init__(self, application_attempt_id: _Optional[_Union[ApplicationAttemptId, _Mapping]] = ...) -> None: ...

class GetApplicationAttemptReportResponse(_message.Message):
    __slots__ = ("application_attempt_report",)
    APPLICATION_ATTEMPT_REPORT_FIELD_NUMBER: _ClassVar[int]
    application_attempt_report: ApplicationAttemptReport
    def __init__(self, application_attempt_report: _Optional[_Union[ApplicationAttemptReport, _Mapping]] = ...) -> None: ...

class GetApplicationAttemptsRequest(_message.Message):
    __slots__ = ("application_id",)
    APPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    application_id: ApplicationId
    def __init__(self, application_id: _Optional[_Union[ApplicationId, _Mapping]] = ...) -> None: ...

class GetApplicationAttemptsResponse(_message.Message):
    __slots__ = ("application_attempts",)
    APPLICATION_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    application_attempts: _containers.RepeatedCompositeFieldContainer[ApplicationAttemptReport]
    def __init__(self, application_attempts: _Optional[_Iterable[_Union[ApplicationAttemptReport, _Mapping]]] = ...) -> None: ...

class GetContainerReportRequest(_message.Message):
    __slots__ = ("container_id",)
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    container_id: ContainerId
    def __init__(self, container_id: _Optional[_Union[ContainerId, _Mapping]] = ...) -> None: ...

class GetContainerReportResponse(_message.Message):
    __slots__ = ("container_report",)
    CONTAINER_REPORT_FIELD_NUMBER: _ClassVar[int]
    container_report: ContainerReport
    def __init__(self, container_report: _Optional[_Union[ContainerReport, _Mapping]] = ...) -> None: ...

class GetContainersRequest(_message.Message):
    __slots__ = ("application_attempt_id",)
    APPLICATION_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    application_attempt_id: ApplicationAttemptId
    def __init__(self, application_attempt_id: _Optional[_Union[ApplicationAttemptId, _Mapping]] = ...) -> None: ...

class GetContainersResponse(_message.Message):
    __slots__ = ("containers",)
    CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    containers: _containers.RepeatedCompositeFieldContainer[ContainerReport]
    def __init__(self, containers: _Optional[_Iterable[_Union[ContainerReport, _Mapping]]] = ...) -> None: ...

class SignalContainerRequest(_message.Message):
    __slots__ = ("container_id", "command")
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    container_id: ContainerId
    command: SignalContainerCommand
    def __init__(self, container_id: _Optional[_Union[ContainerId, _Mapping]] = ..., command: _Optional[_Union[SignalContainerCommand, str]] = ...) -> None: ...

class SignalContainerResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetClusterMetricsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetClusterMetricsResponse(_message.Message):
    __slots__ = ("cluster_metrics",)
    CLUSTER_METRICS_FIELD_NUMBER: _ClassVar[int]
    cluster_metrics: YarnClusterMetrics
    def __init__(self, cluster_metrics: _Optional[_Union[YarnClusterMetrics, _Mapping]] = ...) -> None: ...

class GetClusterNodesRequest(_message.Message):
    __slots__ = ("node_states",)
    NODE_STATES_FIELD_NUMBER: _ClassVar[int]
    node_states: _containers.RepeatedScalarFieldContainer[NodeState]
    def __init__(self, node_states: _Optional[_Iterable[_Union[NodeState, str]]] = ...) -> None: ...

class GetClusterNodesResponse(_message.Message):
    __slots__ = ("node_reports",)
    NODE_REPORTS_FIELD_NUMBER: _ClassVar[int]
    node_reports: _containers.RepeatedCompositeFieldContainer[NodeReport]
    def __init__(self, node_reports: _Optional[_Iterable[_Union[NodeReport, _Mapping]]] = ...) -> None: ...

class GetQueueInfoRequest(_message.Message):
    __slots__ = ("queue_name", "include_applications", "include_child_queues", "recursive", "sub_cluster_id")
    QUEUE_NAME_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_APPLICATIONS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_CHILD_QUEUES_FIELD_NUMBER: _ClassVar[int]
    RECURSIVE_FIELD_NUMBER: _ClassVar[int]
    SUB_CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
    queue_name: str
    include_applications: bool
    include_child_queues: bool
    recursive: bool
    sub_cluster_id: str
    def __init__(self, queue_name: _Optional[str] = ..., include_applications: _Optional[bool] = ..., include_child_queues: _Optional[bool] = ..., recursive: _Optional[bool] = ..., sub_cluster_id: _Optional[str] = ...) -> None: ...

class GetQueueInfoResponse(_message.Message):
    __slots__ = ("queue_info",)
    QUEUE_INFO_FIELD_NUMBER: _ClassVar[int]
    queue_info: QueueInfo
    def __init__(self, queue_info: _Optional[_Union[QueueInfo, _Mapping]] = ...) -> None: ...

class GetQueueUserAclsInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetQueueUserAclsInfoResponse(_message.Message):
    __slots__ = ("queue_user_acls",)
    QUEUE_USER_ACLS_FIELD_NUMBER: _ClassVar[int]
    queue_user_acls: _containers.RepeatedCompositeFieldContainer[QueueUserACLInfo]
    def __init__(self, queue_user_acls: _Optional[_Iterable[_Union[QueueUserACLInfo, _Mapping]]] = ...) -> None: ...

class GetNodesToLabelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetNodesToLabelsResponse(_message.Message):
    __slots__ = ("node_to_labels",)
    NODE_TO_LABELS_FIELD_NUMBER: _ClassVar[int]
    node_to_labels: _containers.RepeatedCompositeFieldContainer[NodeIdToLabels]
    def __init__(self, node_to_labels: _Optional[_Iterable[_Union[NodeIdToLabels, _Mapping]]] = ...) -> None: ...

class GetLabelsToNodesRequest(_message.Message):
    __slots__ = ("node_labels",)
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    node_labels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, node_labels: _Optional[_Iterable[str]] = ...) -> None: ...

class GetLabelsToNodesResponse(_message.Message):
    __slots__ = ("labels_to_nodes",)
    LABELS_TO_NODES_FIELD_NUMBER: _ClassVar[int]
    labels_to_nodes: _containers.RepeatedCompositeFieldContainer[LabelsToNodeIds]
    def __init__(self, labels_to_nodes: _Optional[_Iterable[_Union[LabelsToNodeIds, _Mapping]]] = ...) -> None: ...

class GetClusterNodeLabelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetClusterNodeLabelsResponse(_message.Message):
    __slots__ = ("deprecated_node_labels", "node_labels")
    DEPRECATED_NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    deprecated_node_labels: _containers.RepeatedScalarFieldContainer[str]
    node_labels: _containers.RepeatedCompositeFieldContainer[NodeLabel]
    def __init__(self, deprecated_node_labels: _Optional[_Iterable[str]] = ..., node_labels: _Optional[_Iterable[_Union[NodeLabel, _Mapping]]] = ...) -> None: ...

class GetClusterNodeAttributesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetClusterNodeAttributesResponse(_message.Message):
    __slots__ = ("node_attributes",)
    NODE_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    node_attributes: _containers.RepeatedCompositeFieldContainer[NodeAttributeInfo]
    def __init__(self, node_attributes: _Optional[_Iterable[_Union[NodeAttributeInfo, _Mapping]]] = ...) -> None: ...

class GetAttributesToNodesRequest(_message.Message):
    __slots__ = ("node_attributes",)
    NODE_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    node_attributes: _containers.RepeatedCompositeFieldContainer[NodeAttributeKey]
    def __init__(self, node_attributes: _Optional[_Iterable[_Union[NodeAttributeKey, _Mapping]]] = ...) -> None: ...

class GetAttributesToNodesResponse(_message.Message):
    __slots__ = ("attributes_to_nodes",)
    ATTRIBUTES_TO_NODES_FIELD_NUMBER: _ClassVar[int]
    attributes_to_nodes: _containers.RepeatedCompositeFieldContainer[AttributeToNodes]
    def __init__(self, attributes_to_nodes: _Optional[_Iterable[_Union[AttributeToNodes, _Mapping]]] = ...) -> None: ...

class GetNodesToAttributesRequest(_message.Message):
    __slots__ = ("hostnames",)
    HOSTNAMES_FIELD_NUMBER: _ClassVar[int]
    hostnames: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, hostnames: _Optional[_Iterable[str]] = ...) -> None: ...

class GetNodesToAttributesResponse(_message.Message):
    __slots__ = ("nodes_to_attributes",)
    NODES_TO_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    nodes_to_attributes: _containers.RepeatedCompositeFieldContainer[NodeToAttributes]
    def __init__(self, nodes_to_attributes: _Optional[_Iterable[_Union[NodeToAttributes, _Mapping]]] = ...) -> None: ...

class GetAllResourceTypeInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetAllResourceTypeInfoResponse(_message.Message):
    __slots__ = ("resource_type_info",)
    RESOURCE_TYPE_INFO_FIELD_NUMBER: _ClassVar[int]
    resource_type_info: _containers.RepeatedCompositeFieldContainer[ResourceTypeInfo]
    def __init__(self, resource_type_info: _Optional[_Iterable[_Union[ResourceTypeInfo, _Mapping]]] = ...) -> None: ...

class GetDelegationTokenRequest(_message.Message):
    __slots__ = ("renewer",)
    RENEWER_FIELD_NUMBER: _ClassVar[int]
    renewer: str
    def __init__(self, renewer: _Optional[str] = ...) -> None: ...

class GetDelegationTokenResponse(_message.Message):
    __slots__ = ("token",)
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    token: Token
    def __init__(self, token: _Optional[_Union[Token, _Mapping]] = ...) -> None: ...

class RenewDelegationTokenRequest(_message.Message):
    __slots__ = ("token",)
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    token: Token
    def __init__(self, token: _Optional[_Union[Token, _Mapping]] = ...) -> None: ...

class RenewDelegationTokenResponse(_message.Message):
    __slots__ = ("new_expiry_time",)
    NEW_EXPIRY_TIME_FIELD_NUMBER: _ClassVar[int]
    new_expiry_time: int
    def __init__(self, new_expiry_time: _Optional[int] = ...) -> None: ...

class CancelDelegationTokenRequest(_message.Message):
    __slots__ = ("token",)
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    token: Token
    def __init__(self, token: _Optional[_Union[Token, _Mapping]] = ...) -> None: ...

class CancelDelegationTokenResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RegisterApplicationMasterRequest(_message.Message):
    __slots__ = ("host", "rpc_port", "tracking_url")
    HOST_FIELD_NUMBER: _ClassVar[int]
    RPC_PORT_FIELD_NUMBER: _ClassVar[int]
    TRACKING_URL_FIELD_NUMBER: _ClassVar[int]
    host: str
    rpc_port: int
    tracking_url: str
    def __init__(self, host: _Optional[str] = ..., rpc_port: _Optional[int] = ..., tracking_url: _Optional[str] = ...) -> None: ...

class RegisterApplicationMasterResponse(_message.Message):
    __slots__ = ("maximum_capability", "client_to_am_token_master_key", "application_acls", "containers_from_previous_attempts", "queue", "nm_tokens_from_previous_attempts", "scheduler_resource_types", "resource_types")
    MAXIMUM_CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    CLIENT_TO_AM_TOKEN_MASTER_KEY_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_ACLS_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_FROM_PREVIOUS_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    NM_TOKENS_FROM_PREVIOUS_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    SCHEDULER_RESOURCE_TYPES_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_TYPES_FIELD_NUMBER: _ClassVar[int]
    maximum_capability: Resource
    client_to_am_token_master_key: bytes
    application_acls: _containers.RepeatedCompositeFieldContainer[ApplicationACLMap]
    containers_from_previous_attempts: _containers.RepeatedCompositeFieldContainer[Container]
    queue: str
    nm_tokens_from_previous_attempts: _containers.RepeatedCompositeFieldContainer[NMToken]
    scheduler_resource_types: _containers.RepeatedScalarFieldContainer[SchedulerResourceTypes]
    resource_types: _containers.RepeatedCompositeFieldContainer[ResourceTypeInfo]
    def __init__(self, maximum_capability: _Optional[_Union[Resource, _Mapping]] = ..., client_to_am_token_master_key: _Optional[bytes] = ..., application_acls: _Optional[_Iterable[_Union[ApplicationACLMap, _Mapping]]] = ..., containers_from_previous_attempts: _Optional[_Iterable[_Union[Container, _Mapping]]] = ..., queue: _Optional[str] = ..., nm_tokens_from_previous_attempts: _Optional[_Iterable[_Union[NMToken, _Mapping]]] = ..., scheduler_resource_types: _Optional[_Iterable[_Union[SchedulerResourceTypes, str]]] = ..., resource_types: _Optional[_Iterable[_Union[ResourceTypeInfo, _Mapping]]] = ...) -> None: ...

class FinishApplicationMasterRequest(_message.Message):
    __slots__ = ("diagnostics", "tracking_url", "final_application_status")
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    TRACKING_URL_FIELD_NUMBER: _ClassVar[int]
    FINAL_APPLICATION_STATUS_FIELD_NUMBER: _ClassVar[int]
    diagnostics: str
    tracking_url: str
    final_application_status: FinalApplicationStatus
    def __init__(self, diagnostics: _Optional[str] = ..., tracking_url: _Optional[str] = ..., final_application_status: _Optional[_Union[FinalApplicationStatus, str]] = ...) -> None: ...

class FinishApplicationMasterResponse(_message.Message):
    __slots__ = ("is_unregistered",)
    IS_UNREGISTERED_FIELD_NUMBER: _ClassVar[int]
    is_unregistered: bool
    def __init__(self, is_unregistered: _Optional[bool] = ...) -> None: ...

class ResourceBlacklistRequest(_message.Message):
    __slots__ = ("blacklist_additions", "blacklist_removals")
    BLACKLIST_ADDITIONS_FIELD_NUMBER: _ClassVar[int]
    BLACKLIST_REMOVALS_FIELD_NUMBER: _ClassVar[int]
    blacklist_additions: _containers.RepeatedScalarFieldContainer[str]
    blacklist_removals: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, blacklist_additions: _Optional[_Iterable[str]] = ..., blacklist_removals: _Optional[_Iterable[str]] = ...) -> None: ...

class UpdateContainerRequest(_message.Message):
    __slots__ = ("container_version", "container_id", "update_type", "capability", "execution_type")
    CONTAINER_VERSION_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TYPE_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    container_version: int
    container_id: ContainerId
    update_type: ContainerUpdateType
    capability: Resource
    execution_type: ExecutionType
    def __init__(self, container_version: _Optional[int] = ..., container_id: _Optional[_Union[ContainerId, _Mapping]] = ..., update_type: _Optional[_Union[ContainerUpdateType, str]] = ..., capability: _Optional[_Union[Resource, _Mapping]] = ..., execution_type: _Optional[_Union[ExecutionType, str]] = ...) -> None: ...

class UpdateContainerError(_message.Message):
    __slots__ = ("reason", "update_request", "current_container_version")
    REASON_FIELD_NUMBER: _ClassVar[int]
    UPDATE_REQUEST_FIELD_NUMBER: _ClassVar[int]
    CURRENT_CONTAINER_VERSION_FIELD_NUMBER: _ClassVar[int]
    reason: str
    update_request: UpdateContainerRequest
    current_container_version: int
    def __init__(self, reason: _Optional[str] = ..., update_request: _Optional[_Union[UpdateContainerRequest, _Mapping]] = ..., current_container_version: _Optional[int] = ...) -> None: ...

class UpdatedContainer(_message.Message):
    __slots__ = ("update_type", "container")
    UPDATE_TYPE_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    update_type: ContainerUpdateType
    container: Container
    def __init__(self, update_type: _Optional[_Union[ContainerUpdateType, str]] = ..., container: _Optional[_Union[Container, _Mapping]] = ...) -> None: ...

class SchedulingRequest(_message.Message):
    __slots__ = ("allocation_request_id", "priority")
    ALLOCATION_REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    allocation_request_id: int
    priority: Priority
    def __init__(self, allocation_request_id: _Optional[int] = ..., priority: _Optional[_Union[Priority, _Mapping]] = ...) -> None: ...

class NMToken(_message.Message):
    __slots__ = ("node_id", "token")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    node_id: NodeId
    token: Token
    def __init__(self, node_id: _Optional[_Union[NodeId, _Mapping]] = ..., token: _Optional[_Union[Token, _Mapping]] = ...) -> None: ...

class PreemptionContainer(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: ContainerId
    def __init__(self, id: _Optional[_Union[ContainerId, _Mapping]] = ...) -> None: ...

class PreemptionResourceRequest(_message.Message):
    __slots__ = ("resource",)
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    resource: ResourceRequest
    def __init__(self, resource: _Optional[_Union[ResourceRequest, _Mapping]] = ...) -> None: ...

class StrictPreemptionContract(_message.Message):
    __slots__ = ("container",)
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    container: _containers.RepeatedCompositeFieldContainer[PreemptionContainer]
    def __init__(self, container: _Optional[_Iterable[_Union[PreemptionContainer, _Mapping]]] = ...) -> None: ...

class PreemptionContract(_message.Message):
    __slots__ = ("resource", "container")
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    resource: _containers.RepeatedCompositeFieldContainer[PreemptionResourceRequest]
    container: _containers.RepeatedCompositeFieldContainer[PreemptionContainer]
    def __init__(self, resource: _Optional[_Iterable[_Union[PreemptionResourceRequest, _Mapping]]] = ..., container: _Optional[_Iterable[_Union[PreemptionContainer, _Mapping]]] = ...) -> None: ...

class PreemptionMessage(_message.Message):
    __slots__ = ("strict_contract", "contract")
    STRICT_CONTRACT_FIELD_NUMBER: _ClassVar[int]
    CONTRACT_FIELD_NUMBER: _ClassVar[int]
    strict_contract: StrictPreemptionContract
    contract: PreemptionContract
    def __init__(self, strict_contract: _Optional[_Union[StrictPreemptionContract, _Mapping]] = ..., contract: _Optional[_Union[PreemptionContract, _Mapping]] = ...) -> None: ...

class AllocateRequest(_message.Message):
    __slots__ = ("ask", "release", "blacklist_request", "response_id", "progress", "update_requests", "scheduling_requests", "tracking_url")
    ASK_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    BLACKLIST_REQUEST_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_ID_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    UPDATE_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    SCHEDULING_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    TRACKING_URL_FIELD_NUMBER: _ClassVar[int]
    ask: _containers.RepeatedCompositeFieldContainer[ResourceRequest]
    release: _containers.RepeatedCompositeFieldContainer[ContainerId]
    blacklist_request: ResourceBlacklistRequest
    response_id: int
    progress: float
    update_requests: _containers.RepeatedCompositeFieldContainer[UpdateContainerRequest]
    scheduling_requests: _containers.RepeatedCompositeFieldContainer[SchedulingRequest]
    tracking_url: str
    def __init__(self, ask: _Optional[_Iterable[_Union[ResourceRequest, _Mapping]]] = ..., release: _Optional[_Iterable[_Union[ContainerId, _Mapping]]] = ..., blacklist_request: _Optional[_Union[ResourceBlacklistRequest, _Mapping]] = ..., response_id: _Optional[int] = ..., progress: _Optional[float] = ..., update_requests: _Optional[_Iterable[_Union[UpdateContainerRequest, _Mapping]]] = ..., scheduling_requests: _Optional[_Iterable[_Union[SchedulingRequest, _Mapping]]] = ..., tracking_url: _Optional[str] = ...) -> None: ...

class AllocateResponse(_message.Message):
    __slots__ = ("response_id", "allocated_containers", "completed_container_statuses", "limit", "updated_nodes", "num_cluster_nodes", "preempt", "nm_tokens", "am_rm_token", "application_priority", "update_errors", "updated_containers", "containers_from_previous_attempts")
    RESPONSE_ID_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    COMPLETED_CONTAINER_STATUSES_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_NODES_FIELD_NUMBER: _ClassVar[int]
    NUM_CLUSTER_NODES_FIELD_NUMBER: _ClassVar[int]
    PREEMPT_FIELD_NUMBER: _ClassVar[int]
    NM_TOKENS_FIELD_NUMBER: _ClassVar[int]
    AM_RM_TOKEN_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_PRIORITY_FIELD_NUMBER: _ClassVar[int]
    UPDATE_ERRORS_FIELD_NUMBER: _ClassVar[int]
    UPDATED_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_FROM_PREVIOUS_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    response_id: int
    allocated_containers: _containers.RepeatedCompositeFieldContainer[Container]
    completed_container_statuses: _containers.RepeatedCompositeFieldContainer[ContainerStatus]
    limit: Resource
    updated_nodes: _containers.RepeatedCompositeFieldContainer[NodeReport]
    num_cluster_nodes: int
    preempt: PreemptionMessage
    nm_tokens: _containers.RepeatedCompositeFieldContainer[NMToken]
    am_rm_token: Token
    application_priority: Priority
    update_errors: _containers.RepeatedCompositeFieldContainer[UpdateContainerError]
    updated_containers: _containers.RepeatedCompositeFieldContainer[UpdatedContainer]
    containers_from_previous_attempts: _containers.RepeatedCompositeFieldContainer[Container]
    def __init__(self, response_id: _Optional[int] = ..., allocated_containers: _Optional[_Iterable[_Union[Container, _Mapping]]] = ..., completed_container_statuses: _Optional[_Iterable[_Union[ContainerStatus, _Mapping]]] = ..., limit: _Optional[_Union[Resource, _Mapping]] = ..., updated_nodes: _Optional[_Iterable[_Union[NodeReport, _Mapping]]] = ..., num_cluster_nodes: _Optional[int] = ..., preempt: _Optional[_Union[PreemptionMessage, _Mapping]] = ..., nm_tokens: _Optional[_Iterable[_Union[NMToken, _Mapping]]] = ..., am_rm_token: _Optional[_Union[Token, _Mapping]] = ..., application_priority: _Optional[_Union[Priority, _Mapping]] = ..., update_errors: _Optional[_Iterable[_Union[UpdateContainerError, _Mapping]]] = ..., updated_containers: _Optional[_Iterable[_Union[UpdatedContainer, _Mapping]]] = ..., containers_from_previous_attempts: _Optional[_Iterable[_Union[Container, _Mapping]]] = ...) -> None: ...

class SerializedException(_message.Message):
    __slots__ = ("message", "trace", "class_name", "cause")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    message: str
    trace: str
    class_name: str
    cause: SerializedException
    def __init__(self, message: _Optional[str] = ..., trace: _Optional[str] = ..., class_name: _Optional[str] = ..., cause: _Optional[_Union[SerializedException, _Mapping]] = ...) -> None: ...

class ContainerExceptionMap(_message.Message):
    __slots__ = ("container_id", "exception")
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    EXCEPTION_FIELD_NUMBER: _ClassVar[int]
    container_id: ContainerId
    exception: SerializedException
    def __init__(self, container_id: _Optional[_Union[ContainerId, _Mapping]] = ..., exception: _Optional[_Union[SerializedException, _Mapping]] = ...) -> None: ...

class StartContainerRequest(_message.Message):
    __slots__ = ("container_launch_context", "container_token")
    CONTAINER_LAUNCH_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_TOKEN_FIELD_NUMBER: _ClassVar[int]
    container_launch_context: ContainerLaunchContext
    container_token: Token
    def __init__(self, container_launch_context: _Optional[_Union[ContainerLaunchContext, _Mapping]] = ..., container_token: _Optional[_Union[Token, _Mapping]] = ...) -> None: ...

class StartContainersRequest(_message.Message):
    __slots__ = ("start_container_request",)
    START_CONTAINER_REQUEST_FIELD_NUMBER: _ClassVar[int]
    start_container_request: _containers.RepeatedCompositeFieldContainer[StartContainerRequest]
    def __init__(self, start_container_request: _Optional[_Iterable[_Union[StartContainerRequest, _Mapping]]] = ...) -> None: ...

class StartContainersResponse(_message.Message):
    __slots__ = ("services_meta_data", "succeeded_requests", "failed_requests")
    SERVICES_META_DATA_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    FAILED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    services_meta_data: _containers.RepeatedCompositeFieldContainer[StringBytesMap]
    succeeded_requests: _containers.RepeatedCompositeFieldContainer[ContainerId]
    failed_requests: _containers.RepeatedCompositeFieldContainer[ContainerExceptionMap]
    def __init__(self, services_meta_data: _Optional[_Iterable[_Union[StringBytesMap, _Mapping]]] = ..., succeeded_requests: _Optional[_Iterable[_Union[ContainerId, _Mapping]]] = ..., failed_requests: _Optional[_Iterable[_Union[ContainerExceptionMap, _Mapping]]] = ...) -> None: ...

class StopContainersRequest(_message.Message):
    __slots__ = ("container_id",)
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    container_id: _containers.RepeatedCompositeFieldContainer[ContainerId]
    def __init__(self, container_id: _Optional[_Iterable[_Union[ContainerId, _Mapping]]] = ...) -> None: ...

class StopContainersResponse(_message.Message):
    __slots__ = ("succeeded_requests", "failed_requests")
    SUCCEEDED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    FAILED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    succeeded_requests: _containers.RepeatedCompositeFieldContainer[ContainerId]
    failed_requests: _containers.RepeatedCompositeFieldContainer[ContainerExceptionMap]
    def __init__(self, succeeded_requests: _Optional[_Iterable[_Union[ContainerId, _Mapping]]] = ..., failed_requests: _Optional[_Iterable[_Union[ContainerExceptionMap, _Mapping]]] = ...) -> None: ...

class GetContainerStatusesRequest(_message.Message):
    __slots__ = ("container_id",)
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    container_id: _containers.RepeatedCompositeFieldContainer[ContainerId]
    def __init__(self, container_id: _Optional[_Iterable[_Union[ContainerId, _Mapping]]] = ...) -> None: ...

class GetContainerStatusesResponse(_message.Message):
    __slots__ = ("status", "failed_requests")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    FAILED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    status: _containers.RepeatedCompositeFieldContainer[ContainerStatus]
    failed_requests: _containers.RepeatedCompositeFieldContainer[ContainerExceptionMap]
    def __init__(self, status: _Optional[_Iterable[_Union[ContainerStatus, _Mapping]]] = ..., failed_requests: _Optional[_Iterable[_Union[ContainerExceptionMap, _Mapping]]] = ...) -> None: ...

class IncreaseContainersResourceRequest(_message.Message):
    __slots__ = ("increase_containers",)
    INCREASE_CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    increase_containers: _containers.RepeatedCompositeFieldContainer[Token]
    def __init__(self, increase_containers: _Optional[_Iterable[_Union[Token, _Mapping]]] = ...) -> None: ...

class IncreaseContainersResourceResponse(_message.Message):
    __slots__ = ("succeeded_requests", "failed_requests")
    SUCCEEDED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    FAILED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    succeeded_requests: _containers.RepeatedCompositeFieldContainer[ContainerId]
    failed_requests: _containers.RepeatedCompositeFieldContainer[ContainerExceptionMap]
    def __init__(self, succeeded_requests: _Optional[_Iterable[_Union[ContainerId, _Mapping]]] = ..., failed_requests: _Optional[_Iterable[_Union[ContainerExceptionMap, _Mapping]]] = ...) -> None: ...

class ContainerUpdateRequest(_message.Message):
    __slots__ = ("update_container_token",)
    UPDATE_CONTAINER_TOKEN_FIELD_NUMBER: _ClassVar[int]
    update_container_token: _containers.RepeatedCompositeFieldContainer[Token]
    def __init__(self, update_container_token: _Optional[_Iterable[_Union[Token, _Mapping]]] = ...) -> None: ...

class ContainerUpdateResponse(_message.Message):
    __slots__ = ("succeeded_requests", "failed_requests")
    SUCCEEDED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    FAILED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    succeeded_requests: _containers.RepeatedCompositeFieldContainer[ContainerId]
    failed_requests: _containers.RepeatedCompositeFieldContainer[ContainerExceptionMap]
    def __init__(self, succeeded_requests: _Optional[_Iterable[_Union[ContainerId, _Mapping]]] = ..., failed_requests: _Optional[_Iterable[_Union[ContainerExceptionMap, _Mapping]]] = ...) -> None: ...

class MasterKey(_message.Message):
    __slots__ = ("key_id", "bytes_")
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    BYTES__FIELD_NUMBER: _ClassVar[int]
    key_id: int
    bytes_: bytes
    def __init__(self, key_id: _Optional[int] = ..., bytes_: _Optional[bytes] = ...) -> None: ...

class NodeHealthStatus(_message.Message):
    __slots__ = ("is_node_healthy", "health_report")
    IS_NODE_HEALTHY_FIELD_NUMBER: _ClassVar[int]
    HEALTH_REPORT_FIELD_NUMBER: _ClassVar[int]
    is_node_healthy: bool
    health_report: str
    def __init__(self, is_node_healthy: _Optional[bool] = ..., health_report: _Optional[str] = ...) -> None: ...

class NodeStatus(_message.Message):
    __slots__ = ("node_id", "response_id", "containers_statuses", "node_health_status")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_ID_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_STATUSES_FIELD_NUMBER: _ClassVar[int]
    NODE_HEALTH_STATUS_FIELD_NUMBER: _ClassVar[int]
    node_id: NodeId
    response_id: int
    containers_statuses: _containers.RepeatedCompositeFieldContainer[ContainerStatus]
    node_health_status: NodeHealthStatus
    def __init__(self, node_id: _Optional[_Union[NodeId, _Mapping]] = ..., response_id: _Optional[int] = ..., containers_statuses: _Optional[_Iterable[_Union[ContainerStatus, _Mapping]]] = ..., node_health_status: _Optional[_Union[NodeHealthStatus, _Mapping]] = ...) -> None: ...

class NodeLabels(_message.Message):
    __slots__ = ("node_labels",)
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    node_labels: _containers.RepeatedCompositeFieldContainer[NodeLabel]
    def __init__(self, node_labels: _Optional[_Iterable[_Union[NodeLabel, _Mapping]]] = ...) -> None: ...

class NodeAttributes(_message.Message):
    __slots__ = ("node_attributes",)
    NODE_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    node_attributes: _containers.RepeatedCompositeFieldContainer[NodeAttribute]
    def __init__(self, node_attributes: _Optional[_Iterable[_Union[NodeAttribute, _Mapping]]] = ...) -> None: ...

class NMContainerStatus(_message.Message):
    __slots__ = ("container_id", "container_state", "diagnostics", "container_exit_status")
    CONTAINER_ID_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_STATE_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_EXIT_STATUS_FIELD_NUMBER: _ClassVar[int]
    container_id: ContainerId
    container_state: ContainerState
    diagnostics: str
    container_exit_status: int
    def __init__(self, container_id: _Optional[_Union[ContainerId, _Mapping]] = ..., container_state: _Optional[_Union[ContainerState, str]] = ..., diagnostics: _Optional[str] = ..., container_exit_status: _Optional[int] = ...) -> None: ...

class RegisterNodeManagerRequest(_message.Message):
    __slots__ = ("node_id", "http_port", "resource", "nm_version", "container_statuses", "running_applications", "node_labels", "node_attributes", "node_status")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    HTTP_PORT_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    NM_VERSION_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_STATUSES_FIELD_NUMBER: _ClassVar[int]
    RUNNING_APPLICATIONS_FIELD_NUMBER: _ClassVar[int]
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    NODE_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    NODE_STATUS_FIELD_NUMBER: _ClassVar[int]
    node_id: NodeId
    http_port: int
    resource: Resource
    nm_version: str
    container_statuses: _containers.RepeatedCompositeFieldContainer[NMContainerStatus]
    running_applications: _containers.RepeatedCompositeFieldContainer[ApplicationId]
    node_labels: NodeLabels
    node_attributes: NodeAttributes
    node_status: NodeStatus
    def __init__(self, node_id: _Optional[_Union[NodeId, _Mapping]] = ..., http_port: _Optional[int] = ..., resource: _Optional[_Union[Resource, _Mapping]] = ..., nm_version: _Optional[str] = ..., container_statuses: _Optional[_Iterable[_Union[NMContainerStatus, _Mapping]]] = ..., running_applications: _Optional[_Iterable[_Union[ApplicationId, _Mapping]]] = ..., node_labels: _Optional[_Union[NodeLabels, _Mapping]] = ..., node_attributes: _Optional[_Union[NodeAttributes, _Mapping]] = ..., node_status: _Optional[_Union[NodeStatus, _Mapping]] = ...) -> None: ...

class RegisterNodeManagerResponse(_message.Message):
    __slots__ = ("container_token_master_key", "nm_token_master_key", "node_action", "rm_identifier", "diagnostics_message", "rm_version", "are_node_labels_accepted_by_rm", "resource", "are_node_attributes_accepted_by_rm")
    CONTAINER_TOKEN_MASTER_KEY_FIELD_NUMBER: _ClassVar[int]
    NM_TOKEN_MASTER_KEY_FIELD_NUMBER: _ClassVar[int]
    NODE_ACTION_FIELD_NUMBER: _ClassVar[int]
    RM_IDENTIFIER_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    RM_VERSION_FIELD_NUMBER: _ClassVar[int]
    ARE_NODE_LABELS_ACCEPTED_BY_RM_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    ARE_NODE_ATTRIBUTES_ACCEPTED_BY_RM_FIELD_NUMBER: _ClassVar[int]
    container_token_master_key: MasterKey
    nm_token_master_key: MasterKey
    node_action: NodeAction
    rm_identifier: int
    diagnostics_message: str
    rm_version: str
    are_node_labels_accepted_by_rm: bool
    resource: Resource
    are_node_attributes_accepted_by_rm: bool
    def __init__(self, container_token_master_key: _Optional[_Union[MasterKey, _Mapping]] = ..., nm_token_master_key: _Optional[_Union[MasterKey, _Mapping]] = ..., node_action: _Optional[_Union[NodeAction, str]] = ..., rm_identifier: _Optional[int] = ..., diagnostics_message: _Optional[str] = ..., rm_version: _Optional[str] = ..., are_node_labels_accepted_by_rm: _Optional[bool] = ..., resource: _Optional[_Union[Resource, _Mapping]] = ..., are_node_attributes_accepted_by_rm: _Optional[bool] = ...) -> None: ...

class NodeHeartbeatRequest(_message.Message):
    __slots__ = ("node_status", "last_known_container_token_master_key", "last_known_nm_token_master_key", "node_labels", "node_attributes")
    NODE_STATUS_FIELD_NUMBER: _ClassVar[int]
    LAST_KNOWN_CONTAINER_TOKEN_MASTER_KEY_FIELD_NUMBER: _ClassVar[int]
    LAST_KNOWN_NM_TOKEN_MASTER_KEY_FIELD_NUMBER: _ClassVar[int]
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    NODE_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    node_status: NodeStatus
    last_known_container_token_master_key: MasterKey
    last_known_nm_token_master_key: MasterKey
    node_labels: NodeLabels
    node_attributes: NodeAttributes
    def __init__(self, node_status: _Optional[_Union[NodeStatus, _Mapping]] = ..., last_known_container_token_master_key: _Optional[_Union[MasterKey, _Mapping]] = ..., last_known_nm_token_master_key: _Optional[_Union[MasterKey, _Mapping]] = ..., node_labels: _Optional[_Union[NodeLabels, _Mapping]] = ..., node_attributes: _Optional[_Union[NodeAttributes, _Mapping]] = ...) -> None: ...

class NodeHeartbeatResponse(_message.Message):
    __slots__ = ("response_id", "container_token_master_key", "nm_token_master_key", "node_action", "containers_to_cleanup", "applications_to_cleanup", "next_heart_beat_interval", "diagnostics_message", "containers_to_be_removed_from_nm", "are_node_labels_accepted_by_rm", "containers_to_signal", "resource", "are_node_attributes_accepted_by_rm")
    RESPONSE_ID_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_TOKEN_MASTER_KEY_FIELD_NUMBER: _ClassVar[int]
    NM_TOKEN_MASTER_KEY_FIELD_NUMBER: _ClassVar[int]
    NODE_ACTION_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_TO_CLEANUP_FIELD_NUMBER: _ClassVar[int]
    APPLICATIONS_TO_CLEANUP_FIELD_NUMBER: _ClassVar[int]
    NEXT_HEART_BEAT_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_TO_BE_REMOVED_FROM_NM_FIELD_NUMBER: _ClassVar[int]
    ARE_NODE_LABELS_ACCEPTED_BY_RM_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_TO_SIGNAL_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    ARE_NODE_ATTRIBUTES_ACCEPTED_BY_RM_FIELD_NUMBER: _ClassVar[int]
    response_id: int
    container_token_master_key: MasterKey
    nm_token_master_key: MasterKey
    node_action: NodeAction
    containers_to_cleanup: _containers.RepeatedCompositeFieldContainer[ContainerId]
    applications_to_cleanup: _containers.RepeatedCompositeFieldContainer[ApplicationId]
    next_heart_beat_interval: int
    diagnostics_message: str
    containers_to_be_removed_from_nm: _containers.RepeatedCompositeFieldContainer[ContainerId]
    are_node_labels_accepted_by_rm: bool
    containers_to_signal: _containers.RepeatedCompositeFieldContainer[SignalContainerRequest]
    resource: Resource
    are_node_attributes_accepted_by_rm: bool
    def __init__(self, response_id: _Optional[int] = ..., container_token_master_key: _Optional[_Union[MasterKey, _Mapping]] = ..., nm_token_master_key: _Optional[_Union[MasterKey, _Mapping]] = ..., node_action: _Optional[_Union[NodeAction, str]] = ..., containers_to_cleanup: _Optional[_Iterable[_Union[ContainerId, _Mapping]]] = ..., applications_to_cleanup: _Optional[_Iterable[_Union[ApplicationId, _Mapping]]] = ..., next_heart_beat_interval: _Optional[int] = ..., diagnostics_message: _Optional[str] = ..., containers_to_be_removed_from_nm: _Optional[_Iterable[_Union[ContainerId, _Mapping]]] = ..., are_node_labels_accepted_by_rm: _Optional[bool] = ..., containers_to_signal: _Optional[_Iterable[_Union[SignalContainerRequest, _Mapping]]] = ..., resource: _Optional[_Union[Resource, _Mapping]] = ..., are_node_attributes_accepted_by_rm: _Optional[bool] = ...) -> None: ...

class UnRegisterNodeManagerRequest(_message.Message):
    __slots__ = ("node_id",)
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    node_id: NodeId
    def __init__(self, node_id: _Optional[_Union[NodeId, _Mapping]] = ...) -> None: ...

class UnRegisterNodeManagerResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RefreshQueuesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RefreshQueuesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RefreshAdminAclsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RefreshAdminAclsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RefreshSuperUserGroupsConfigurationRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RefreshSuperUserGroupsConfigurationResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RefreshNodesRequest(_message.Message):
    __slots__ = ("decommission_type", "decommission_timeout")
    DECOMMISSION_TYPE_FIELD_NUMBER: _ClassVar[int]
    DECOMMISSION_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    decommission_type: DecommissionType
    decommission_timeout: int
    def __init__(self, decommission_type: _Optional[_Union[DecommissionType, str]] = ..., decommission_timeout: _Optional[int] = ...) -> None: ...

class RefreshNodesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CheckForDecommissioningNodesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CheckForDecommissioningNodesResponse(_message.Message):
    __slots__ = ("decommissioning_nodes",)
    DECOMMISSIONING_NODES_FIELD_NUMBER: _ClassVar[int]
    decommissioning_nodes: _containers.RepeatedCompositeFieldContainer[NodeId]
    def __init__(self, decommissioning_nodes: _Optional[_Iterable[_Union[NodeId, _Mapping]]] = ...) -> None: ...

class ResourceOption(_message.Message):
    __slots__ = ("resource", "over_commit_timeout")
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    OVER_COMMIT_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    resource: Resource
    over_commit_timeout: int
    def __init__(self, resource: _Optional[_Union[Resource, _Mapping]] = ..., over_commit_timeout: _Optional[int] = ...) -> None: ...

class NodeResourceMap(_message.Message):
    __slots__ = ("node_id", "resource_option")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_OPTION_FIELD_NUMBER: _ClassVar[int]
    node_id: NodeId
    resource_option: ResourceOption
    def __init__(self, node_id: _Optional[_Union[NodeId, _Mapping]] = ..., resource_option: _Optional[_Union[ResourceOption, _Mapping]] = ...) -> None: ...

class UpdateNodeResourceRequest(_message.Message):
    __slots__ = ("node_resource_map",)
    NODE_RESOURCE_MAP_FIELD_NUMBER: _ClassVar[int]
    node_resource_map: _containers.RepeatedCompositeFieldContainer[NodeResourceMap]
    def __init__(self, node_resource_map: _Optional[_Iterable[_Union[NodeResourceMap, _Mapping]]] = ...) -> None: ...

class UpdateNodeResourceResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AddToClusterNodeLabelsRequest(_message.Message):
    __slots__ = ("deprecated_node_labels", "node_labels")
    DEPRECATED_NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    deprecated_node_labels: _containers.RepeatedScalarFieldContainer[str]
    node_labels: _containers.RepeatedCompositeFieldContainer[NodeLabel]
    def __init__(self, deprecated_node_labels: _Optional[_Iterable[str]] = ..., node_labels: _Optional[_Iterable[_Union[NodeLabel, _Mapping]]] = ...) -> None: ...

class AddToClusterNodeLabelsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RemoveFromClusterNodeLabelsRequest(_message.Message):
    __slots__ = ("node_labels",)
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    node_labels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, node_labels: _Optional[_Iterable[str]] = ...) -> None: ...

class RemoveFromClusterNodeLabelsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReplaceLabelsOnNodeRequest(_message.Message):
    __slots__ = ("node_to_labels", "fail_on_unknown_nodes")
    NODE_TO_LABELS_FIELD_NUMBER: _ClassVar[int]
    FAIL_ON_UNKNOWN_NODES_FIELD_NUMBER: _ClassVar[int]
    node_to_labels: _containers.RepeatedCompositeFieldContainer[NodeIdToLabels]
    fail_on_unknown_nodes: bool
    def __init__(self, node_to_labels: _Optional[_Iterable[_Union[NodeIdToLabels, _Mapping]]] = ..., fail_on_unknown_nodes: _Optional[bool] = ...) -> None: ...

class ReplaceLabelsOnNodeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetServiceStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetServiceStatusResponse(_message.Message):
    __slots__ = ("state",)
    STATE_FIELD_NUMBER: _ClassVar[int]
    state: HAServiceState
    def __init__(self, state: _Optional[_Union[HAServiceState, str]] = ...) -> None: ...
