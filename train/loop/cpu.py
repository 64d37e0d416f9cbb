"""How training uses the processor's cores and memory."""

import ctypes
import platform

import jax
import joblib

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def share_cores(clips: int) -> None:
    """Steps this small gain little from threads, but much from giving each core its own clips."""
    cores = joblib.cpu_count()
    jax.config.update("jax_num_cpu_devices", max(count for count in range(1, cores + 1) if clips % count == 0))


def spare_cores() -> int:
    """Those that training leaves free to render."""
    return 0 if jax.default_backend() == "cpu" else joblib.cpu_count() - 1


def keep_memory() -> None:
    """glibc otherwise hands each step's memory back, and faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**31 - 1)
        ctypes.CDLL(None).mallopt(_M_TOP_PAD, 2**28)
