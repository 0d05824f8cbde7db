// Muon's two address spaces. A shared pointer is made from a number, and 0 is a valid one.
#pragma once

#define __global __attribute__((address_space(0)))
#define __shared __attribute__((address_space(1)))
