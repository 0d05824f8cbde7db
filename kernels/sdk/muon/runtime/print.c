#include "../../runtime/format.c"
#include "../../runtime/format_double.c"
#include "../../runtime/print.c"
