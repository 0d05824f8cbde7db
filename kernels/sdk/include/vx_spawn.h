// Spreading tasks over the machine. Every core calls the same function from main(), and it returns when
// that core's share is done. Each task runs exactly once. docs/guides/cpp.md has the mappings.
#pragma once
#include <simt/encoding.h>
#include <stdint.h>
#include <stdio.h>

// Vortex kernels fill this in by name, so its members are theirs. Only num_groups is read here.
typedef struct {
  uint32_t num_groups[3];
  uint32_t global_offset[3];
  uint32_t local_size[3];
  char *printf_buffer;
  uint32_t *printf_buffer_position;
  uint32_t printf_buffer_capacity;
  uint32_t work_dim;
} context_t;

typedef void (*vx_spawn_tasks_cb)(int task, void *arg);
typedef void (*vx_spawn_kernel_cb)(const void *arg, const context_t *context, uint32_t x, uint32_t y,
                                   uint32_t z);
typedef void (*vx_serial_cb)(void *arg);

// Consecutive warps of tasks go to the cores of a cluster in turn.
SIMT_EXTERN void vx_spawn_tasks_cluster(int count, vx_spawn_tasks_cb callback, void *arg);
// Each core takes a range of tasks, and neighbouring threads take neighbouring tasks.
SIMT_EXTERN void vx_spawn_tasks_contiguous(int count, vx_spawn_tasks_cb callback, void *arg);
// Each core takes a range of tasks, and each thread a run of consecutive ones.
SIMT_EXTERN void vx_spawn_tasks(int count, vx_spawn_tasks_cb callback, void *arg);
// As vx_spawn_tasks, over the grid context->num_groups, with x varying fastest.
SIMT_EXTERN void vx_spawn_kernel(context_t *context, vx_spawn_kernel_cb callback, void *arg);

// Waits until warp 0, the caller, is the only active warp of its core.
SIMT_EXTERN void vx_wspawn_wait(void);
// Calls `callback` in one active lane at a time.
SIMT_EXTERN void vx_serial(vx_serial_cb callback, void *arg);
