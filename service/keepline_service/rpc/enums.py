"""The proto's enums as the lower-case names that the service uses."""

from typing import Any

from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from keepline.v1 import memory_pb2 as pb
from keepline_service.errors import InvalidError


class Names:
    def __init__(self, enum: Any, separator: str = "_") -> None:
        wrapper: EnumTypeWrapper = enum
        prefix = wrapper.Name(0).removesuffix("UNSPECIFIED")
        self._enum = wrapper.DESCRIPTOR.name
        self._names = {n: name.removeprefix(prefix).lower().replace("_", separator) for name, n in wrapper.items() if n}
        self.number: dict[str, Any] = {name: number for number, name in self._names.items()}

    def name(self, number: int, default: Any = ...) -> Any:
        """`default` stands for the unspecified value. Without one, that value is refused."""
        if number == 0 and default is not ...:
            return default
        if number not in self._names:
            raise InvalidError(f"{self._enum} must be one of: {', '.join(self.number)}")
        return self._names[number]


ROLE = Names(pb.Role)
MODE = Names(pb.Mode)
PROFILE = Names(pb.Profile, "-")
RECALL = Names(pb.RecallMode)
KIND = Names(pb.FactKind)
SOURCE = Names(pb.FactSource)
STATUS = Names(pb.FactStatus)
SCOPE = Names(pb.FactScope)
PRIORITY = Names(pb.FactPriority)
ACTION = Names(pb.Action)
FINDING = Names(pb.Finding.Kind)
SUBJECT = Names(pb.Omission.Subject)
EFFECT = Names(pb.Omission.Effect)
