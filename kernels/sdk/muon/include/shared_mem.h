// Muon's two address spaces. A shared pointer is made from a number, and 0 is a valid one.
#pragma once

#define __global  // the default, so that such a pointer suits every function
#define __shared __attribute__((address_space(1)))
