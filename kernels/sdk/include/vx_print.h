// Console output, under its Vortex names.
#pragma once
#include <stdio.h>

SIMT_EXTERN int vx_printf(const char *format, ...);
SIMT_EXTERN int vx_vprintf(const char *format, va_list arguments);
SIMT_EXTERN void vx_putchar(int character);
SIMT_EXTERN void vx_putint(int value, int base);
SIMT_EXTERN void vx_putfloat(float value, int precision);
