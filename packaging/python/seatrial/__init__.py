"""The seatrial binary, and starting its servers and stand-ins from Python."""

from ._binary import binary
from ._running import Running, SeatrialError, mock, proxy, server

__all__ = ["Running", "SeatrialError", "binary", "mock", "proxy", "server"]
