"""What every door shares: keys, tenants, limits, load shedding, errors, metrics and tracing.

A door reads its protocol and nothing more. It runs each call inside `Calls.run` (calls.py), which an HTTP door
gets by wrapping its handler in an `Endpoint` (http.py). web/routes.py puts the HTTP doors on the port.
"""
