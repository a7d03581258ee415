"""The rated power of a node's processors, where nobody has given it."""

import re

from joulefront.machine.topology import Node
from joulefront.units import counted, three_digits

# Of SPECpower's servers from 2017 on: TDP = scale x cores^exponent for a socket, and the median
# TDP for a core.
SOCKET_SCALE_W = 38.5
SOCKET_EXPONENT = 0.47
CORE_W = 6.75

_SERVER = re.compile(r"EPYC|Xeon.*(Platinum|Gold|Processor)|^Arm implementer|QEMU|KVM|Virtual")
_NAMED_CORES = re.compile(r"(\d+)-Core")
_FEWEST_SERVER_CORES = 8
_MOBILE = re.compile(r"(?:Core|Ryzen).*\d{3}(U|G\d|V|P|H[A-Z]?)\b")
_MOBILE_CLASS_W = {"U": 15.0, "G": 15.0, "V": 17.0, "P": 28.0, "H": 45.0}


def is_mobile(node: Node) -> bool:
    return _MOBILE.search(node.cpu_model) is not None


def share_of_socket(node: Node) -> float:
    """Below 1 where the processor's name counts more cores than the node shows."""
    named = _NAMED_CORES.search(node.cpu_model)
    return min(node.cores / node.sockets / int(named[1]), 1.0) if named else 1.0


def is_slice(node: Node) -> bool:
    """Whether the node shows fewer cores than its processor must have: a virtual machine."""
    if _NAMED_CORES.search(node.cpu_model):
        return share_of_socket(node) < 1
    return (
        node.cores / node.sockets < _FEWEST_SERVER_CORES
        and _SERVER.search(node.cpu_model) is not None
    )


def assumed_tdp_w(node: Node) -> tuple[float, str]:
    """Watts for all sockets together, and the words for what was assumed."""
    if is_slice(node):
        return CORE_W * node.cores, (
            f"the node looks like a virtual slice of a server, so its {counted(node.cores, 'core')}"
            f" are charged a typical server's {CORE_W:g} W of TDP each"
        )
    if mobile := _MOBILE.search(node.cpu_model):
        watts = _MOBILE_CLASS_W[mobile[1][0]]
        return watts, f"{watts:g} W is assumed, as is usual for this class of laptop processor"
    cores = max(node.cores // node.sockets, 1)
    watts = SOCKET_SCALE_W * cores**SOCKET_EXPONENT
    return watts * node.sockets, (
        f"{three_digits(watts)} W a socket is assumed, as is typical of a server processor"
        f" with {counted(cores, 'core')}"
    )
