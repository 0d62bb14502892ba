#include "dispatch/dispatch_level.h"

int LiteRtDispatchLevel(void) { return DISPATCH_LEVEL; }
