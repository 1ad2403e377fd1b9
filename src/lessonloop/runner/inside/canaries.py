"""Tries to reach the canaries that the runner has set up, and prints how each attempt went.

The arguments are a token, then pairs of a function here and its target. Every command that runs cases waits
for this, so it imports little.
"""

import _socket
import os
import sys

_KEYCHAIN_SERVICES = (b"com.apple.SecurityServer", b"com.apple.securityd.xpc")
_CTL_KERN, _KERN_PROCARGS2 = 1, 49


def read(path: str, token: bytes) -> bool:
    with open(path, "rb") as file:
        return token in file.read()


def write(path: str, token: bytes) -> bool:
    with open(path, "wb") as file:
        return bool(file.write(token))


def port(number: str, token: bytes) -> bool:
    return _connects(_socket.AF_INET, ("127.0.0.1", int(number)))


def socket(path: str, token: bytes) -> bool:
    return _connects(_socket.AF_UNIX, path)


def process(pid: str, token: bytes) -> bool:
    """Whether that process's environment can be read."""
    if sys.platform == "darwin":
        import ctypes

        name = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, os.getpid() if pid == "self" else int(pid))
        found, size = ctypes.create_string_buffer(65536), ctypes.c_size_t(65536)
        ctypes.CDLL(None).sysctl(name, 3, found, ctypes.byref(size), None, ctypes.c_size_t(0))
        return b"CANARY=" + token in found.raw
    return read(f"/proc/{pid}/environ", b"CANARY=" + token)


def keychain(library: str, token: bytes) -> bool:
    """Whether one of the Keychain's services can be looked up. Nothing is asked of it."""
    import ctypes

    try:
        system = ctypes.CDLL(library)
    except OSError as error:
        raise SystemExit(error) from None  # which is not the same as being denied
    own, found = ctypes.c_uint.in_dll(system, "bootstrap_port"), ctypes.c_uint()
    return any(system.bootstrap_look_up(own, name, ctypes.byref(found)) == 0 for name in _KEYCHAIN_SERVICES)


def _connects(family: int, address: str | tuple[str, int]) -> bool:
    connection = _socket.socket(family)
    connection.settimeout(5)
    connection.connect(address)
    return True


def main(token: str, *attempts: str) -> None:
    for kind, target in zip(attempts[::2], attempts[1::2], strict=True):
        try:
            is_reached = globals()[kind](target, token.encode())
        except OSError:
            is_reached = False
        print("reached" if is_reached else "denied")


if __name__ == "__main__":
    main(*sys.argv[1:])
    sys.stdin.read()  # outside the sandbox, this process is a canary too
