#include "../../runtime/warps.S"
