"""Runs a command, and prints what it used. A child's peak memory starts at its parent's, so this one stays small."""

import json
import os
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.monotonic()
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(json.dumps([time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak_mb]))
    sys.exit(bool(status))
