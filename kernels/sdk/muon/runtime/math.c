#include "../../runtime/math.c"
