"""The HTTP/JSON door: every unary RPC by the Connect protocol, https://connectrpc.com/docs/protocol."""

from base64 import b64encode
from functools import partial

import msgspec
from google.protobuf import json_format
from google.protobuf.message import Message
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from keepline_service.doors.calls import Call
from keepline_service.doors.errors import code_of
from keepline_service.doors.http import JSON, Endpoint, Port, content_type
from keepline_service.errors import InvalidError, ServiceError
from keepline_service.memory.pacing import offload
from keepline_service.rpc.errors import error_info
from keepline_service.rpc.methods import SERVICE, Method, unary_methods

# What Connect's generated clients send by default.
_PROTO = "application/proto"
_MAX_CAUSE_CHARS = 500


def routes(port: Port) -> list[Route]:
    methods = unary_methods(port.calls.memory)
    found = [
        Route(
            f"/{SERVICE.full_name}/{method.name}",
            Endpoint(port, method.name, partial(_handle, method), _refusal, content_types=(JSON, _PROTO)),
            methods=["POST"],
        )
        for method in methods
    ]
    message = f"There is no such method. These take a POST: {', '.join(method.name for method in methods)}."
    unknown = JSONResponse({"code": "unimplemented", "message": message}, 404)
    return [*found, Route(f"/{SERVICE.full_name}/{{method}}", unknown, methods=["POST"])]


async def _handle(method: Method, call: Call, request: Request, body: bytes) -> Response:
    if content_type(request) == _PROTO:
        answer = await method.serve(call, method.request_type.FromString(body))
        return Response(answer.SerializeToString(), media_type=_PROTO)
    answer = await method.serve(call, await offload(len(body), lambda: _read(method, body)))
    return Response(await offload(answer.ByteSize(), lambda: _write(answer)), media_type=JSON)


def _read(method: Method, body: bytes) -> Message:
    """An unknown field is refused: in a request written by hand, it is a slip that would otherwise go unseen."""
    try:
        fields = msgspec.json.decode(body or b"{}", type=dict)
        return json_format.ParseDict(fields, method.request_type())
    except (msgspec.DecodeError, json_format.ParseError, ValueError, TypeError, OverflowError, RecursionError) as error:
        cause = " ".join(str(error)[:_MAX_CAUSE_CHARS].split())
        raise InvalidError(f"The body is not a {method.request_type.DESCRIPTOR.name} in JSON: {cause}") from None


def _write(answer: Message) -> bytes:
    """Zeros and empty lists are written out, so that a caller with no generated code need not know the defaults."""
    return msgspec.json.encode(json_format.MessageToDict(answer, always_print_fields_with_no_presence=True))


def _refusal(error: ServiceError, status: int) -> Response:
    info = error_info(error)
    detail = {
        "type": info.DESCRIPTOR.full_name,
        "value": b64encode(info.SerializeToString()).decode().rstrip("="),
        "debug": json_format.MessageToDict(info),
    }
    return JSONResponse({"code": code_of(error).name, "message": str(error), "details": [detail]}, status)
