"""The proto's unary methods, each joined to its code. gRPC and HTTP/JSON both serve this list."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf import message_factory
from google.protobuf.message import Message

from keepline.v1 import memory_pb2 as pb
from keepline_service.doors.calls import Call
from keepline_service.memory.core import Memory
from keepline_service.rpc.servicer import Servicer

SERVICE = pb.DESCRIPTOR.services_by_name["MemoryService"]


@dataclass(frozen=True, slots=True)
class Method:
    name: str
    request_type: type[Message]
    _serve: Callable[[Any, str], Awaitable[Message]]

    def serve(self, call: Call, request: Message) -> Awaitable[Message]:
        call.session_id = getattr(request, "session_id", "")
        return self._serve(request, call.tenant)


def unary_methods(memory: Memory) -> list[Method]:
    servicer = Servicer(memory)
    return [
        Method(method.name, message_factory.GetMessageClass(method.input_type), getattr(servicer, method.name))
        for method in SERVICE.methods
        if not (method.client_streaming or method.server_streaming)
    ]
