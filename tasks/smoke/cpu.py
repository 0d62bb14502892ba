"""The features of the CPU that the runner had, from the registers of data/runner/cpu.c."""

import struct

# For each register, in the runner's order: the bit of each feature that the ABI does not promise.
_BITS = {
    "x86_64": (
        {  # CPUID leaf 1, ECX
            "sse3": 0,
            "pclmul": 1,
            "ssse3": 9,
            "fma": 12,
            "cmpxchg16b": 13,
            "sse4.1": 19,
            "sse4.2": 20,
            "movbe": 22,
            "popcnt": 23,
            "aes": 25,
            "avx": 28,
            "f16c": 29,
        },
        {  # leaf 7, EBX
            "bmi": 3,
            "avx2": 5,
            "bmi2": 8,
            "avx512f": 16,
            "avx512dq": 17,
            "adx": 19,
            "avx512cd": 28,
            "sha": 29,
            "avx512bw": 30,
            "avx512vl": 31,
        },
        {"lzcnt": 5},  # leaf 0x80000001, ECX
    ),
    "aarch64": (
        {  # AT_HWCAP
            "aes": 3,
            "sha2": 6,
            "crc": 7,
            "lse": 8,
            "fp16": 10,
            "rdm": 12,
            "rcpc": 15,
            "sha3": 17,
            "dotprod": 20,
            "sve": 22,
            "fp16fml": 23,
        },
        {"sve2": 1, "i8mm": 13, "bf16": 14},  # AT_HWCAP2
    ),
}


def absent_features(cpu: str, registers: bytes) -> set[str]:
    """Empty if the runner reported no registers."""
    absent: set[str] = set()
    for bits, (value,) in zip(_BITS[cpu], struct.iter_unpack("<I", registers), strict=False):
        absent.update(feature for feature, bit in bits.items() if not value & (1 << bit))
    return absent
