int QnnVersion(void) { return VERSION; }
