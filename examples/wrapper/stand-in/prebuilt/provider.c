/* Like upstream's constraint provider, this library is linked by the runtime and fits only its own commit. */

int GemmaProviderVersion(void) { return VERSION; }
