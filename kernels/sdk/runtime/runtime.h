#pragma once

// A program may bring its own version of a standard function.
#define REPLACEABLE __attribute__((weak))
