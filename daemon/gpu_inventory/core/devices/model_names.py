"""The grammar of a model's name: a card, a suffix for a part of it, and a mark for a share."""

import re
from typing import NamedTuple

UNKNOWN = "unknown"
SHARED = "-SHARED"

_SUFFIXES = re.compile(
    r"(?P<card>.*?)"
    r"(?:[-_ ]MIG[-_ ](?P<mig>.+?)|-(?P<part>[DTQC]PX|CORE|VF)|-(?P<fraction>1of[1-9]\d?))?"
    r"(?P<shared>[-_ ]SHARED)?",
    re.IGNORECASE | re.DOTALL,
)
# A10-4Q, or with the MIG profile behind it, A100-1-5C.
_VGPU = re.compile(r"(?P<card>.+?)(?:-\d)?-(?P<gb>\d{1,3})[ABCQ]")
_PARTITIONS = {"-DPX": 2, "-TPX": 3, "-QPX": 4, "-CPX": 8}


class Parts(NamedTuple):
    card: str
    suffix: str
    is_shared: bool


def split(product: str) -> Parts:
    match = _SUFFIXES.fullmatch(product)
    assert match is not None
    suffix = ""
    if match["mig"]:
        suffix = mig_suffix(match["mig"])
    elif match["part"] or match["fraction"]:
        suffix = f"-{match['part'].upper() if match['part'] else match['fraction'].lower()}"
    return Parts(match["card"], suffix, bool(match["shared"]))


def joined(card: str, suffix: str, *, is_shared: bool) -> str:
    return card + suffix + (SHARED if is_shared else "")


def mig_suffix(profile: str) -> str:
    return "-MIG-" + profile.lower().replace("+", ".")


def amd_suffix(profile: str) -> str:
    match = re.match(r"[dtqc]px", profile.lower())
    return f"-{match[0].upper()}" if match else ""


def fraction_suffix(part_of_card: float) -> str:
    return f"-1of{round(1 / part_of_card)}"


def vgpu_profile(name: str) -> tuple[str, int] | None:
    """The card, and the memory in GB, of a name that is one of NVIDIA's vGPU profiles."""
    match = _VGPU.fullmatch(name)
    return (match["card"], int(match["gb"])) if match else None


def parts_of_card(suffix: str) -> int | None:
    """How many equal parts of this kind a card has."""
    return int(suffix[4:]) if suffix.startswith("-1of") else _PARTITIONS.get(suffix)


def memory_gb(card_gb: int | None, suffix: str) -> float | None:
    if not suffix:
        return card_gb
    if match := re.search(r"\.(\d{1,3})gb?\b", suffix):
        return int(match[1])
    parts = parts_of_card(suffix)
    if not (card_gb and parts):
        return None
    return card_gb // parts if card_gb % parts == 0 else round(card_gb / parts, 1)
