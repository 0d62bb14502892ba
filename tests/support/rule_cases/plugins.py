"""Cases for plug-ins that are opened by name, and for libraries that clash with each other."""

from elfkit import (
    BUILT_IN_CODE,
    HIDDEN_CODE,
    LINUX,
    SAMPLER,
    SAMPLER_CODE,
    build,
    calling,
    runtime,
    stub,
)

from .registry import case

ACCELERATOR = "libLiteRtWebGpuAccelerator.so"
NAMES_ACCELERATOR = f'const char *accelerator = "{ACCELERATOR}";'
OPENS_ACCELERATOR = f"""
void *dlopen(const char *, int);
int LiteRtCreateEnvironment(void) {{ return dlopen("{ACCELERATOR}", 2) != 0; }}
"""
ORIGIN = ["-rpath", "$ORIGIN"]
INHERITED_ORIGIN = ["--disable-new-dtags", *ORIGIN]
GOOGLE_STRING = "_ZNSt3__u12basic_stringIcE5clearEv"
NDK_STRING = "_ZNSt6__ndk112basic_stringIcE5clearEv"


def defining(*names):
    return "".join(f"void {name}(void) {{}}" for name in names)


@case("plugin-unreachable", f"opens {ACCELERATOR} by bare name", LINUX)
def a_runpath_is_not_inherited(folder, bad):
    build(folder / ACCELERATOR, target=LINUX)
    libdl = stub(folder.parent, "libdl.so.2", "dlopen", LINUX, "GLIBC_2.2.5")
    litert = build(folder / "libLiteRt.so", OPENS_ACCELERATOR, LINUX, needs=[libdl])
    link = ORIGIN if bad else INHERITED_ORIGIN
    build(folder / "libapp.so", target=LINUX, needs=[litert], link=link)


@case("plugin-unreachable", "does not import dlopen", LINUX)
def a_plug_in_that_is_only_named(folder, bad):
    build(folder / ACCELERATOR, target=LINUX)
    build(folder / "liba.so", NAMES_ACCELERATOR, LINUX, link=[] if bad else ORIGIN)


@case("plugin-unreachable", "asks the DSP to load libQnnHtpV79Skel.so")
def a_stub_without_its_skel(folder, bad):
    build(folder / "libQnnHtpV79Stub.so")
    build(folder / "libQnnHtpV79CalculatorStub.so")
    build(folder / ("libQnnHtpV75Skel.so" if bad else "libQnnHtpV79Skel.so"))


@case("sampler-missing", f"{ACCELERATOR} needs the WebGpu sampler")
def a_sampler_for_another_gpu_api(folder, bad):
    runtime(folder, code=BUILT_IN_CODE)
    build(folder / (ACCELERATOR if bad else "libLiteRtOpenClAccelerator.so"))


@case("sampler-exports", "looks up LiteRtTopKOpenClSampler_UpdateConfig")
def a_short_sampler_beside_the_kotlin_runtime(folder, bad):
    names = ["LiteRtTopKOpenClSampler_Create", "LiteRtTopKOpenClSampler_UpdateConfig"]
    build(folder / "liblitertlm_jni.so", 'const char *names[] = {{"{}", "{}"}};'.format(*names))
    build(folder / SAMPLER, defining(*names[: 1 if bad else 2]))


@case("duplicate-litert", "needs libLiteRt.so, but libLiteRtLm.so has its own")
def litert_twice(folder, bad):
    engine = runtime(folder)
    litert = stub(folder, "libLiteRt.so", "LiteRtCreateEnvironment")
    build(folder / SAMPLER, SAMPLER_CODE, needs=[litert] if bad else [engine, litert])


@case("duplicate-litert", "has its own copy")
def litert_hidden_in_the_runtime(folder, bad):
    litert = stub(folder, "libLiteRt.so", "LiteRtCreateEnvironment")
    runtime(
        folder,
        code=HIDDEN_CODE + NAMES_ACCELERATOR,
        versions="{ global: litert_lm_*; local: *; };",
        needs=[] if bad else [litert],
    )
    build(folder / SAMPLER, SAMPLER_CODE, needs=[litert])


@case("cxx-mismatch", "std::__ndk1.*libpeer.so.*std::__u")
def a_method_on_another_standard_library(folder, bad):
    method = "_ZN4peer6Parser5parseEv"
    peer = build(folder / "libpeer.so", defining(method, "peer_parse", GOOGLE_STRING))
    code = calling(method if bad else "peer_parse") + defining(NDK_STRING)
    build(folder / "liba.so", code, needs=[peer])


@case("cxx-mismatch", "shares C.. objects with libGemmaModelConstraintProvider.so")
def cxx_objects_behind_c_functions(folder, bad):
    code = defining("create", GOOGLE_STRING if bad else NDK_STRING)
    provider = build(folder / "libGemmaModelConstraintProvider.so", code)
    build(folder / "liba.so", calling("create") + defining(NDK_STRING), needs=[provider])


@case("leaked-symbols", "fixed_address_empty_string")
def protobuf_in_another_library(folder, bad):
    code = "int _ZN6google8protobuf8internal26fixed_address_empty_stringE; int api;"
    build(folder / "liba.so", code, versions=None if bad else "{ global: api; local: *; };")


@case("shadows-system", r"libc \(read, strtod\), libgcc_s .*libstdc\+\+ \(_Znwm\), zlib", LINUX)
def system_names(folder, bad):
    code = defining("read", "strtod", "_Unwind_Resume", "_Znwm", "inflate", "api")
    build(folder / "liba.so", code, LINUX, versions=None if bad else "{ global: api; local: *; };")


@case("shadows-system", r"symbols of libc \(strtod\)\.", LINUX)
def system_names_among_many_exports(folder, bad):
    many = "".join(f"int name_{number};" for number in range(5000))
    build(folder / "liba.so", many + defining("strtod" if bad else "strtod_c"), LINUX)


@case("shadows-system", r"symbols of libc \(read\)\.", LINUX)
def a_vendored_copy_with_more_than_its_own_names(folder, bad):
    build(folder / "libz-1a2b.so.1", defining("inflate", "read" if bad else "gzread"), LINUX)


@case("shadows-system", "_ZdlPv", LINUX)
def operator_delete_among_inline_instances(folder, bad):
    inline = ("_ZNSt6vectorIiSaIiEED2Ev", "_ZTISt9exception", "_ZnwmPv", "_edata", "_end")
    build(folder / "liba.so", defining(*inline, "_ZdlPv" if bad else "_ZdlPvS_"), LINUX)


def saying(*texts):
    return "".join(f'const char *text_{at} = "{text}";' for at, text in enumerate(texts))


@case("dispatch-exports", "looks up LiteRtDispatchQueryInterface")
def a_dispatch_library_from_before_0_19(folder, bad):
    asked_for = "LiteRtDispatchQueryInterface" if bad else "LiteRtDispatchGetApi"
    runtime(folder, code=BUILT_IN_CODE + saying(asked_for))
    build(folder / "libLiteRtDispatch_Vendor.so", defining("LiteRtDispatchGetApi"))
    build(folder / "libLiteRtCompilerPlugin_Vendor.so")


@case("plugin-unused", "libLiteRtLm.so has a built-in equivalent")
def a_sampler_that_comes_second(folder, bad):
    order = saying("Static WebGPU sampler not available (") if bad else ""
    build(folder / SAMPLER, SAMPLER_CODE, needs=[runtime(folder, code=HIDDEN_CODE + order)])


@case("plugin-unused", "libLiteRtLm.so has a built-in equivalent")
def an_accelerator_beside_a_built_in_one(folder, bad):
    runtime(folder, code=BUILT_IN_CODE + saying("LITERT_CL"))
    build(folder / f"libLiteRt{'OpenCl' if bad else 'Npu'}Accelerator.so")


@case("cxx-mismatch", "shares C.. objects with libLiteRt.so")
def a_runtime_and_litert_on_two_standard_libraries(folder, bad):
    code = defining("LiteRtCreateEnvironment", GOOGLE_STRING if bad else NDK_STRING)
    litert = build(folder / "libLiteRt.so", code)
    code = defining("litert_lm_engine_create", "LiteRtTopKOpenClSampler_Create", NDK_STRING)
    runtime(folder, code=code + calling("LiteRtCreateEnvironment"), needs=[litert])


@case("cxx-mismatch", "shares C.. objects with libLiteRtOpenClAccelerator.so")
def a_runtime_and_an_accelerator_on_two_standard_libraries(folder, bad):
    runtime(folder, code=BUILT_IN_CODE + defining(NDK_STRING))
    build(folder / "libLiteRtOpenClAccelerator.so", defining(GOOGLE_STRING if bad else NDK_STRING))
