genrule(
    name = "header",
    srcs = ["LEVEL"],
    outs = ["dispatch_level.h"],
    cmd = "echo \"#define DISPATCH_LEVEL $$(cat $<)\" >$@",
)

cc_binary(
    name = "libLiteRtDispatch_Qualcomm.so",
    srcs = [
        "dispatch.c",
        ":header",
    ],
    linkshared = True,
)
