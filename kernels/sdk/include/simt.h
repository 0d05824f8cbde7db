// Everything that a kernel commonly needs, but for the tensor cores (<simt/tensor.hpp>, <simt/wgmma.hpp>).
#pragma once
#include "gemmini_mmio.h"
#include <simt/control.h>
#include <simt/half.h>
#include <simt/math.h>
#include <simt/publish.h>
#include <simt/select.h>
#include <vx_intrinsics.h>
#include <vx_print.h>
#include <vx_spawn.h>
