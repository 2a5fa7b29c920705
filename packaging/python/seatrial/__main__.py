import os
import subprocess
import sys

from ._binary import binary

command = [str(binary()), *sys.argv[1:]]
if sys.platform == "win32":
    sys.exit(subprocess.call(command))
os.execv(command[0], command)
