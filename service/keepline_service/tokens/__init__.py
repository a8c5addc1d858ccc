"""Token counts that are never under the provider's bill, taken without the network."""

from keepline_service.tokens.meter import Meter, meter_for

__all__ = ["Meter", "meter_for"]
