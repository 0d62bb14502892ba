/* A stand-in for LiteRT-LM: its entry point, one function of LiteRT, and the names by which it finds a sampler. */

const char *const sampler_names[] = {"libLiteRtTopKWebGpuSampler.so", "LiteRtTopKWebGpuSampler_Create"};

int litert_lm_engine_create(void) { return TRACING; }

int LiteRtCreateEnvironment(void) { return 41; }
