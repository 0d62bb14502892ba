cc_binary(
    name = "runtime",
    srcs = ["bridge.c"],
    linkshared = True,
    deps = ["//lib:engine"],
)
