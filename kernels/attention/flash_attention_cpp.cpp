// Flash attention: O = softmax(Q K^T / sqrt(64)) V, for fp32 matrices of seqlen x 64.
//
// A cluster's block of 32 warps takes 64 queries at a time, and passes over the keys 64 at a time. Each warp
// owns a patch of 8 queries by 16 columns of S, of P and of O; each lane owns one query of that patch.
//
// Shared memory is fast only when lane l touches a word whose index is l modulo 8. So every shared tile is
// stored with the index that the lanes span last: Q as [d][query], K as [d][key], V as [key][d], and P as
// [key][query]. Those are the layouts that the tensor cores read, too.
#include <simt.h>

#include <simt/tensor.hpp>

#ifndef DUMPS
#define DUMPS 1
#endif

namespace {

constexpr unsigned TILE = 64, LANES = 8, PATCH = 16;  // TILE is the head size as well
constexpr unsigned ROW_GROUPS = TILE / LANES, QUARTERS = TILE / PATCH, WARPS = ROW_GROUPS * QUARTERS;
constexpr unsigned CLUSTER_THREADS = CORES_PER_CLUSTER * NUM_WARPS * NUM_THREADS;
constexpr float SCALE = 0.125f;

static_assert(NUM_THREADS == LANES, "this kernel is written for 8 lanes");
static_assert(CORES_PER_CLUSTER * NUM_WARPS >= WARPS && WARPS % CORES_PER_CLUSTER == 0,
              "this kernel needs 32 warps, spread evenly over the cores of a cluster");
static_assert(SIMT_BARRIER_CORES == CORES_PER_CLUSTER, "this kernel needs a cluster-wide barrier");

struct Arguments {
  unsigned seqlen, dumped_query_tile;
  const float *q, *k, *v;
  float *o;
};

// The three tiles fill a bank each, so the operands of a product never compete. A product takes all 32 float
// registers and the stack is in DRAM, so what must outlive one waits here too: O in the place of V.
struct Shared {
  float q[TILE][TILE];
  float k_or_p[TILE][TILE];
  float v_or_o[TILE][TILE];
  // Each patch has its own word for each query, and two for its maximum: one from each lane that holds a part.
  float patch_max[2 * QUARTERS][TILE], patch_sum[QUARTERS][TILE];
  float row_max[QUARTERS][TILE], row_sum[QUARTERS][TILE], factor[QUARTERS][TILE];
};
static_assert(sizeof(Shared) <= SMEM_SIZE, "this kernel needs 54 KiB of shared memory");
#define shared (*reinterpret_cast<Shared *>(SMEM_BASE))

// Where each stage of the first key tile goes. That of the last goes one 16 MiB slot higher.
enum Dump : unsigned {
  DUMP_P = 0xd0000000,
  DUMP_O_RESCALED = 0xd2000000,
  DUMP_O_ADDED = 0xd4000000,
  DUMP_S = 0xd6000000,
  DUMP_ROW_MAX = 0xe0000000,
  DUMP_ROW_SUM = 0xe2000000,
  DUMP_SLOT = 0x01000000,
};

#define UNROLLED(i, count) _Pragma("unroll") for (unsigned i = 0; i < (count); i++)

struct Thread {
  unsigned id;
  unsigned lane() const { return id % LANES; }
  unsigned row() const { return id % TILE; }
  unsigned quarter() const { return id / TILE; }
  unsigned column() const { return quarter() * PATCH; }
  // The thread's 16 words of a tile lie TILE apart from here.
  float *words(float (*tile)[TILE]) const { return &tile[column()][row()]; }
  float &word(float (*per_patch)[TILE]) const { return (&per_patch[0][0])[id]; }
  // A copy whose offsets are worked out afresh. Kept from one stage to the next, they would spill.
  Thread fresh() const {
    Thread copy = *this;
    asm volatile("" : "+r"(copy.id));
    return copy;
  }
};

// A warp's patch as the tensor cores hold it: a lane has parts of two rows, and not all of its own.
struct Accumulator {
  simt::Fragment halves[2];
  float &operator[](unsigned i) { return halves[i / 8].reg[i % 8]; }

  // Element i lies row(i) and column(i) on from the lane's first element.
  static unsigned first_row(Thread t) { return t.row() - t.lane() + simt::accumulator_row(t.lane(), 0); }
  static unsigned first_column(Thread t) { return t.column() + simt::accumulator_column(t.lane(), 0); }
  static unsigned row(unsigned i) { return simt::accumulator_row(0, i % 8); }
  static unsigned column(unsigned i) { return i / 8 * 8 + simt::accumulator_column(0, i % 8); }
};

SIMT_INLINE void sync_block() { simt_barrier(0, WARPS / CORES_PER_CLUSTER); }

// Enough after loads whose values have been used. A fence by every warp would hold the bus for 128 cycles.
SIMT_INLINE void sync_readers() { vx_barrier(0, WARPS / CORES_PER_CLUSTER); }

SIMT_INLINE float exp_of(float x) { return simt_fast_exp2f(x * SIMT_LOG2_E); }

// A lane reads two whole cache lines of its row. Each starts at another, so they keep all 8 banks busy.
SIMT_INLINE void load_transposed(Thread t, const float *from, float (*to)[TILE], float scale) {
  const unsigned columns[] = {(t.column() + 8 * t.lane()) % TILE, (t.column() + 8 * t.lane() + 8) % TILE};
  float values[PATCH];
  UNROLLED(i, PATCH) values[i] = (from + t.row() * TILE + columns[i / 8])[i % 8];
  UNROLLED(i, PATCH) (&to[columns[i / 8]][t.row()])[i % 8 * TILE] = values[i] * scale;
}

// In two batches, as O has half of the registers meanwhile.
SIMT_INLINE void load_as_is(Thread t, const float *from, float (*to)[TILE]) {
  from += t.column() * TILE + t.row();
  float values[8], *mine = t.words(to);
  UNROLLED(batch, PATCH / 8) {
    UNROLLED(i, 8) values[i] = from[(8 * batch + i) * TILE];
    UNROLLED(i, 8) mine[(8 * batch + i) * TILE] = values[i];
  }
}

SIMT_INLINE void put_aside(Thread t, Accumulator &o) {
  UNROLLED(i, PATCH) t.words(shared.v_or_o)[i * TILE] = o[i];
}

SIMT_INLINE Accumulator take_back(Thread t) {
  Accumulator o;
  UNROLLED(i, PATCH) o[i] = t.words(shared.v_or_o)[i * TILE];
  return o;
}

// c[m][n] += the sum over k of a[k][m] b[k][n], for the warp's patch.
SIMT_INLINE void multiply(Thread t, Accumulator &c, const float (*a)[TILE], const float (*b)[TILE]) {
  const float *rows = &a[0][t.row()], *columns = &b[0][t.column() + t.lane()];
#pragma nounroll
  for (unsigned k = 0; k < TILE; k += 8, rows += 8 * TILE, columns += 8 * TILE) {
    k = simt_opaque(k);  // keeps the loop's test on a value that all lanes share
    const simt::Fragment left = simt::load_fragment<TILE>(rows);
    simt::mma<0>(c.halves[0], left, simt::load_fragment<TILE>(columns));
    simt::mma<1>(c.halves[1], left, simt::load_fragment<TILE>(columns + 8));
  }
}

// Multiplies each row by the factor that its lane left in shared memory.
SIMT_INLINE void scale_rows(Thread t, Accumulator &c) {
  const float *factors = &shared.factor[t.quarter()][c.first_row(t)];
  UNROLLED(i, PATCH) c[i] *= factors[c.row(i)];
}

SIMT_INLINE void store(Thread t, Accumulator &c, float *to) {
  to += c.first_row(t) * TILE + c.first_column(t);
  UNROLLED(i, PATCH) to[c.row(i) * TILE + c.column(i)] = c[i];
}

// Lanes in one row meet in a sub-bank, and each row is a store of its own: 2 rows by 4 columns costs least.
SIMT_INLINE void store(Thread t, float (&tile)[TILE][TILE], float *to) {
  const unsigned row = t.row() - t.lane() + t.lane() / 4, column = t.column() + t.lane() % 4;
  const float *from = &tile[column][row];
  to += row * TILE + column;
  simt_fence();  // the lanes read each other's words
  UNROLLED(i, PATCH) to[i / 4 * 2 * TILE + i % 4 * 4] = from[i % 4 * 4 * TILE + i / 4 * 2];
  simt_fence();
}

SIMT_INLINE void store(Thread t, float (&per_patch)[QUARTERS][TILE], float *to) {
  if (t.quarter() == 0) to[t.row()] = t.word(per_patch);
}

// `pass` is 0 for no dump, 1 in the first key tile and 2 in the last.
template <typename Values>
SIMT_INLINE void dump(Thread t, unsigned pass, Dump where, Values &values) {
  if (!DUMPS || pass == 0) return;
  SIMT_STAGE_START(debug_dump);
  store(t.fresh(), values, reinterpret_cast<float *>(where + (pass - 1) * DUMP_SLOT));
  SIMT_STAGE_END(debug_dump);
}

// Leaves S in the place of K, and each patch's maxima.
SIMT_INLINE void share_scores(Thread t, Accumulator &scores) {
  float *first = &shared.k_or_p[scores.first_column(t)][scores.first_row(t)];
  UNROLLED(i, PATCH) first[scores.column(i) * TILE + scores.row(i)] = scores[i];
  float max[] = {scores[0], scores[2]};
  UNROLLED(i, PATCH) max[scores.row(i) / 2] = __builtin_fmaxf(max[scores.row(i) / 2], scores[i]);
  float *maxima = &shared.patch_max[2 * t.quarter() + t.lane() / 2 % 2][scores.first_row(t)];
  UNROLLED(i, 2) maxima[2 * i] = max[i];
}

// Turns S into P, and leaves the new maximum, the factor for the old sums, and the patch's sum.
// Inlined, its constants would be loaded once, spilled around the products, and fetched from DRAM.
__attribute__((noinline)) void exponentiate(Thread t) {
  const float old_max = t.word(shared.row_max);
  float max = old_max, sum = 0, *words = t.words(shared.k_or_p);
  UNROLLED(i, 2 * QUARTERS) max = __builtin_fmaxf(max, shared.patch_max[i][t.row()]);
  t.word(shared.row_max) = max;
  t.word(shared.factor) = exp_of(old_max - max);
  UNROLLED(pair, PATCH / 2) {
    float p[2];
    UNROLLED(i, 2) p[i] = exp_of(words[(2 * pair + i) * TILE] - max);
    UNROLLED(i, 2) sum += words[(2 * pair + i) * TILE] = p[i];
    asm volatile("" : "+f"(sum)::"memory");  // more at once would need the saved registers
  }
  t.word(shared.patch_sum) = sum;
}

SIMT_INLINE void update_row_sum(Thread t) {
  float sum = t.word(shared.row_sum) * t.word(shared.factor);
  UNROLLED(i, QUARTERS) sum += shared.patch_sum[i][t.row()];
  t.word(shared.row_sum) = sum;
}

SIMT_INLINE void attend_to_tile(Thread t, const float *k, const float *v, unsigned pass) {
  SIMT_STAGE_START(load_k);
  load_transposed(t.fresh(), k, shared.k_or_p, 1);
  sync_block();
  SIMT_STAGE_END(load_k);

  SIMT_STAGE_START(qk);
  Accumulator scores = {{simt::zero_fragment(), simt::zero_fragment()}};
  multiply(t.fresh(), scores, shared.q, shared.k_or_p);
  sync_readers();  // nobody reads K any more
  SIMT_STAGE_END(qk);

  SIMT_STAGE_START(row_max);
  share_scores(t.fresh(), scores);
  sync_block();  // all four patches of a row have their maxima
  SIMT_STAGE_END(row_max);
  dump(t, pass, DUMP_S, shared.k_or_p);

  SIMT_STAGE_START(exp);
  exponentiate(t);
  SIMT_STAGE_END(exp);
  dump(t, pass, DUMP_ROW_MAX, shared.row_max);
  dump(t, pass, DUMP_P, shared.k_or_p);

  SIMT_STAGE_START(load_v);
  Accumulator o = take_back(t.fresh());
  load_as_is(t.fresh(), v, shared.v_or_o);
  sync_block();  // V, P and the patches' sums are complete
  SIMT_STAGE_END(load_v);

  SIMT_STAGE_START(rescale);
  update_row_sum(t.fresh());
  scale_rows(t.fresh(), o);
  SIMT_STAGE_END(rescale);
  dump(t, pass, DUMP_ROW_SUM, shared.row_sum);
  dump(t, pass, DUMP_O_RESCALED, o);

  SIMT_STAGE_START(pv);
  multiply(t.fresh(), o, shared.k_or_p, shared.v_or_o);
  sync_readers();  // nobody reads P or V any more
  put_aside(t.fresh(), o);
  SIMT_STAGE_END(pv);
  dump(t, pass, DUMP_O_ADDED, o);
}

SIMT_INLINE void begin_queries(Thread t, const float *q) {
  SIMT_STAGE_START(load_q);
  float scale;  // made on the spot, or it would be made once and spilled
  asm volatile("fmv.w.x %0, %1" : "=f"(scale) : "r"(simt_float_bits(SCALE)));
  load_transposed(t, q, shared.q, scale);
  Accumulator o = {};
  put_aside(t, o);
  t.word(shared.row_max) = -__builtin_inff();
  t.word(shared.row_sum) = 0;
  SIMT_STAGE_END(load_q);
}

SIMT_INLINE void finish_queries(Thread t, float *to) {
  SIMT_STAGE_START(store_o);
  t.word(shared.factor) = 1 / t.word(shared.row_sum);
  simt_fence();
  Accumulator o = take_back(t);
  scale_rows(t, o);
  store(t, o, to);
  SIMT_STAGE_END(store_o);
}

void attention(int task, void *) {
  const Arguments &args = *reinterpret_cast<const Arguments *>(SIMT_ARGS_BASE);
  const Thread t = {unsigned(task) % CLUSTER_THREADS};
  if (t.id >= WARPS * LANES) simt_end_warp();  // whole warps, so no lanes part
  const unsigned tiles = args.seqlen / TILE;

  for (unsigned query_tile = unsigned(task) / CLUSTER_THREADS; query_tile < tiles;
       query_tile += NUM_CLUSTERS) {
    begin_queries(t.fresh(), args.q + query_tile * TILE * TILE);
    for (unsigned tile = 0; tile < tiles; tile++) {
      const unsigned pass = query_tile != args.dumped_query_tile ? 0
                            : tile == 0                          ? 1
                            : tile == tiles - 1                  ? 2
                                                                 : 0;
      attend_to_tile(t, args.k + tile * TILE * TILE, args.v + tile * TILE * TILE, pass);
    }
    finish_queries(t.fresh(), args.o + simt_opaque(query_tile) * TILE * TILE);
  }
  simt_fence();
  simt_mark_end();
  simt_end_warp();
}

}  // namespace

int main() {
  simt_mark_begin();
  vx_spawn_tasks_cluster(NUM_CLUSTERS * CLUSTER_THREADS, attention, nullptr);
}
