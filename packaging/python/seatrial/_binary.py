import os
from importlib.metadata import files
from pathlib import Path


def binary() -> Path:
    """The one that was installed with this package, or that SEATRIAL_BINARY names. PATH plays no part."""
    if chosen := os.environ.get("SEATRIAL_BINARY"):
        return Path(chosen).absolute()
    for file in files("seatrial") or []:
        if file.name in ("seatrial", "seatrial.exe") and (path := Path(str(file.locate()))).is_file():
            return path.resolve()
    raise FileNotFoundError(
        "the seatrial binary is missing; install the package again, or set SEATRIAL_BINARY"
    )
