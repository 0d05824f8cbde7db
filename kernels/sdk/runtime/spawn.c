#include <simt/control.h>
#include <vx_spawn.h>

extern char __simt_cores_per_cluster[];
void __simt_task_warp(void);
void __simt_plain_warp(void);
void __simt_run_tasks_on_all_lanes(void);

#ifdef __SIMT_MUON
// Cores that write to one line wipe out each other's stores, so launches and shares of tasks keep to whole lines.
enum { LAUNCH_ALIGNMENT = 64, SHARE_MULTIPLE = 64 };
extern char __simt_cores[];
SIMT_INLINE unsigned core_index(void) { return mu_cluster_id() * vx_num_cores() + vx_core_id(); }
SIMT_INLINE unsigned core_count(void) { return (unsigned)__simt_cores; }
SIMT_INLINE void before_spawn(void) { simt_await_accesses(); }
SIMT_INLINE void finish_tasks(void) { SIMT_CALL_FLUSH_(__simt_finish_core); }
#else
enum { LAUNCH_ALIGNMENT = 32, SHARE_MULTIPLE = 1 };
SIMT_INLINE unsigned core_index(void) { return vx_core_id(); }
SIMT_INLINE unsigned core_count(void) { return vx_num_cores(); }
SIMT_INLINE void before_spawn(void) { simt_fence(); }
SIMT_INLINE void finish_tasks(void) { vx_wspawn_wait(); }
#endif

// What a core's warps are to do: warp w starts at task first + w * warp_step, and moves on by wave_step
// until it reaches `end`. With `in_runs`, the same tasks are dealt out as one run for each thread.
typedef struct __attribute__((aligned(LAUNCH_ALIGNMENT))) {
  vx_spawn_tasks_cb callback;
  void *arg;
  unsigned first, end, warp_step, wave_step, in_runs;
  vx_wspawn_pfn function;
} Launch;

// One for each core, and read only by that core, so no cache holds a stale copy.
enum { MAX_CORES = 1024 };
static Launch launches[MAX_CORES];

SIMT_INLINE unsigned smaller(unsigned a, unsigned b) { return a < b ? a : b; }

SIMT_INLINE void start_warps(unsigned count, void (*entry)(void)) {
  before_spawn();
  __asm__ volatile(".insn r 0x0b, 1, 0, x0, %0, %1" ::"r"(count), "r"(entry) : "memory");
}

// A thread's first task, when they are dealt out in runs.
SIMT_INLINE unsigned find_run(const Launch *launch, unsigned warp, unsigned lane, unsigned *length) {
  const unsigned lanes = launch->warp_step, warps = launch->wave_step / lanes;
  const unsigned waves = (launch->end - launch->first) / lanes, each = waves / warps, spare = waves % warps;
  *length = each + (warp < spare);
  return launch->first + lanes * (each * warp + smaller(warp, spare)) + lane * *length;
}

#ifdef __SIMT_MUON
// For the loop in warps.S. Each returns two words, which come in registers.
typedef struct {
  unsigned first, end;
} Tasks;
Tasks __simt_own_tasks(const Launch *launch) {
  const unsigned warp = vx_warp_id(), lane = vx_thread_id();
  if (!launch->in_runs) return (Tasks){launch->first + warp * launch->warp_step + lane, launch->end};
  unsigned length;
  const unsigned first = find_run(launch, warp, lane, &length);
  return (Tasks){first, first + length};
}

typedef struct {
  const Launch *launch;
  unsigned step;
} Work;
Work __simt_own_work(void) {
  const Launch *launch = &launches[core_index()];
  return (Work){launch, launch->in_runs ? 1 : launch->wave_step};
}
#else
static __attribute__((noinline)) void run_in_runs(const Launch *launch, unsigned warp, unsigned lane) {
  unsigned length;
  const unsigned first = find_run(launch, warp, lane, &length);
  for (unsigned i = 0; i < length; i++) {
    __asm__("" : "+r"(i));  // keeps the loop's test on a value that all lanes share
    launch->callback(first + i, launch->arg);
  }
}

static __attribute__((noinline)) void run_in_waves(const Launch *launch, unsigned task, unsigned lane) {
  for (const unsigned lanes = vx_num_threads(); task < launch->end; task += launch->wave_step) {
    if (task + lanes <= launch->end) {
      launch->callback(task + lane, launch->arg);
    } else {
      SIMT_IF(task + lane < launch->end)
        launch->callback(task + lane, launch->arg);
      SIMT_ENDIF
    }
  }
}

void __simt_run_tasks(void) {
  const Launch *launch = &launches[core_index()];
  const unsigned warp = vx_warp_id(), lane = vx_thread_id(), lanes = vx_num_threads();
  const unsigned task = launch->first + warp * launch->warp_step;
  if (launch->in_runs) return run_in_runs(launch, warp, lane);
  // The usual case is one full wave. As a tail call it saves no registers, and stacks are slow.
  if (task + lanes <= launch->end && task + launch->wave_step >= launch->end)
    return launch->callback(task + lane, launch->arg);
  run_in_waves(launch, task, lane);
}
#endif

void __simt_run_function(void) { launches[core_index()].function(); }

void vx_wspawn(unsigned count, vx_wspawn_pfn function) {
  launches[core_index()].function = function;
  start_warps(count, __simt_plain_warp);
}

void vx_wspawn_wait(void) {
  while (vx_active_warps() != 1) {
  }
}

SIMT_INLINE void run(unsigned core, unsigned warps, Launch launch) {
  if (launch.first >= launch.end) return;
  launches[core] = launch;
  start_warps(smaller(warps, (launch.end - launch.first - 1) / launch.warp_step + 1), __simt_task_warp);
  __simt_run_tasks_on_all_lanes();
  finish_tasks();
}

void vx_spawn_tasks_cluster(int count, vx_spawn_tasks_cb callback, void *arg) {
  if (count <= 0) return;
  const unsigned core = core_index(), warps = vx_num_warps(), lanes = vx_num_threads();
  const unsigned per_cluster = (unsigned)__simt_cores_per_cluster, place = core % per_cluster;
  const unsigned first = ((core - place) * warps + place) * lanes, wave = core_count() * warps * lanes;
  run(core, warps, (Launch){callback, arg, first, count, per_cluster * lanes, wave, 0, 0});
}

// As many cores as can be filled take equal shares, and the last of them the remainder too.
static void spawn_by_core(int count, vx_spawn_tasks_cb callback, void *arg, unsigned in_runs) {
  if (count <= 0) return;
  const unsigned core = core_index(), warps = vx_num_warps(), lanes = vx_num_threads(), wave = warps * lanes;
  const unsigned cores = (unsigned)count < wave ? 1 : smaller(count / wave, core_count());
  if (core >= cores) return;
  unsigned share = count / cores;
  if (share > SHARE_MULTIPLE) share -= share % SHARE_MULTIPLE;
  const unsigned first = core * share, end = core == cores - 1 ? count : first + share;
  const unsigned leftover = end - (end - first) % lanes;
  run(core, warps, (Launch){callback, arg, first, leftover, lanes, wave, in_runs, 0});
  run(core, 1, (Launch){callback, arg, leftover, end, lanes, wave, 0, 0});
}

void vx_spawn_tasks_contiguous(int count, vx_spawn_tasks_cb callback, void *arg) {
  spawn_by_core(count, callback, arg, 0);
}

void vx_spawn_tasks(int count, vx_spawn_tasks_cb callback, void *arg) {
  spawn_by_core(count, callback, arg, 1);
}

typedef struct {
  const context_t *context;
  vx_spawn_kernel_cb callback;
  void *arg;
} Grid;

static void run_group(int task, void *arg) {
  const Grid *grid = arg;
  const uint32_t width = grid->context->num_groups[0], height = grid->context->num_groups[1];
  grid->callback(grid->arg, grid->context, task % width, task / width % height, task / width / height);
}

void vx_spawn_kernel(context_t *context, vx_spawn_kernel_cb callback, void *arg) {
  Grid grid = {context, callback, arg};
  vx_spawn_tasks(context->num_groups[0] * context->num_groups[1] * context->num_groups[2], run_group, &grid);
}

void vx_serial(vx_serial_cb callback, void *arg) {
  SIMT_SERIAL
    callback(arg);
  SIMT_ENDSERIAL
}
