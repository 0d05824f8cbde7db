// Radiance kernels include this name, whether or not they use the matrix unit.
#pragma once
#include <gemmini_mmio.h>
