#include "../../runtime/spawn.c"
