"""Names that Linux's own libraries define, and that no other library should export.

Those of libstdc++ are a sample: the functions that any copy of a C++ runtime has, and that no
header defines. Its templates and inline functions are left out, since every C++ library has some.
"""

import functools
import re

from .libc_symbols import libc_symbols

_LIBSTDCXX = """
    _Znwm _Znam _ZdlPv _ZdaPv _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t
    __cxa_allocate_exception __cxa_free_exception __cxa_throw __cxa_rethrow __cxa_begin_catch
    __cxa_end_catch __cxa_get_globals __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort
    __cxa_bad_cast __cxa_bad_typeid __cxa_demangle __gxx_personality_v0 __dynamic_cast
    _ZSt9terminatev _ZSt13set_terminatePFvvE _ZSt15set_new_handlerPFvvE _ZSt17current_exceptionv
    _ZNSt9exceptionD2Ev _ZNSt13runtime_errorD2Ev _ZNSt11logic_errorD2Ev _ZNSt9bad_allocD2Ev
    _ZSt3cin _ZSt4cout _ZSt4cerr _ZNSt6locale7classicEv _ZNSt8ios_base4InitC1Ev
"""
_LIBGCC = """
    _Unwind_Backtrace _Unwind_DeleteException _Unwind_FindEnclosingFunction _Unwind_Find_FDE
    _Unwind_ForcedUnwind _Unwind_GetCFA _Unwind_GetDataRelBase _Unwind_GetGR _Unwind_GetIP
    _Unwind_GetIPInfo _Unwind_GetLanguageSpecificData _Unwind_GetRegionStart
    _Unwind_GetTextRelBase _Unwind_RaiseException _Unwind_Resume _Unwind_Resume_or_Rethrow
    _Unwind_SetGR _Unwind_SetIP __gcc_personality_v0 __register_frame __deregister_frame
    __register_frame_info __deregister_frame_info __emutls_get_address
"""
_ZLIB = """
    adler32 adler32_combine adler32_z compress compress2 compressBound crc32 crc32_combine crc32_z
    deflate deflateBound deflateCopy deflateEnd deflateGetDictionary deflateInit2_ deflateInit_
    deflateParams deflatePending deflatePrime deflateReset deflateResetKeep deflateSetDictionary
    deflateSetHeader deflateTune get_crc_table gzbuffer gzclose gzdopen gzeof gzerror gzflush
    gzgetc gzgets gzopen gzopen64 gzprintf gzputc gzputs gzread gzrewind gzseek gztell gzwrite
    inflate inflateBack inflateBackEnd inflateBackInit_ inflateCodesUsed inflateCopy inflateEnd
    inflateGetDictionary inflateGetHeader inflateInit2_ inflateInit_ inflateMark inflatePrime
    inflateReset inflateReset2 inflateResetKeep inflateSetDictionary inflateSync inflateSyncPoint
    inflateUndermine inflateValidate uncompress uncompress2 zError zlibCompileFlags zlibVersion
"""

# One of protobuf's internals, mangled without and with libstdc++'s ABI tag. Android has it too.
PROTOBUF_INTERNALS = (
    "_ZN6google8protobuf8internal26fixed_address_empty_stringE",
    "_ZN6google8protobuf8internal26fixed_address_empty_stringB5cxx11E",
)

# The libraries whose job it is to define these names. A wheel's copy has a suffix: libz-1a2b.so.1.
_PROVIDERS = {
    "libc": r"ld|lib(c|m|dl|pthread|rt|util|resolv|anl|nsl|c_malloc_debug|BrokenLocale)",
    "libstdc++": r"lib(stdc\+\+|supc\+\+|c\+\+|c\+\+abi)",
    "libgcc_s": r"lib(gcc_s|unwind)",
    "zlib": r"lib(z|zlib)",
}


@functools.cache
def system_names(cpu: str) -> dict[str, str]:
    """Symbol -> `libc`, `libstdc++`, `libgcc_s` or `zlib`."""
    owners = {}
    for name, libraries in libc_symbols("glibc", f"{cpu}-linux-gnu").items():
        if "c" in libraries:
            owners[name] = "libc"
    for owner, names in (("libstdc++", _LIBSTDCXX), ("libgcc_s", _LIBGCC), ("zlib", _ZLIB)):
        owners.update(dict.fromkeys(names.split(), owner))
    return owners


def is_copy_of(owner: str, library_name: str) -> bool:
    return bool(re.match(rf"({_PROVIDERS[owner]})[-.]", library_name))
