// What the tables of a class with virtual functions refer to. There is no heap, so neither is rightly called.
#include <stdlib.h>

__attribute__((weak)) void __cxa_pure_virtual(void) { abort(); }

void sized_delete(void *object, unsigned size) __asm__("_ZdlPvj");
__attribute__((weak)) void sized_delete(void *object, unsigned size) { abort(); }
