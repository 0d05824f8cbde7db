import numpy as np

INTEGER_FORMATS = ["%d", "%+6d", "%-6d|", "%06d", "% d", "%.4d"]
FLOAT_FORMATS = ["%f", "%.0f", "%+12.3f", "%-12.1f|", "%012.4f", "%.20f", "%e", "%.0E", "%g", "%.3g", "%#g"]


def formatted(execute, form, c_type, values):
    text = f"""
    {c_type} values[{len(values)}];
    char texts[{len(values)}][1024];
    void task(int i, void *) {{ sprintf(texts[i], "{form}", {", ".join(["values[i]"] * form.count("%"))}); }}
    int main() {{ vx_spawn_tasks_cluster({len(values)}, task, 0); }}
    """
    rows = execute(text, {"values": values}, {"texts": f"u8:{len(values)}x1024"}).tiles["texts"]
    return [row.tobytes().rstrip(b"\0").decode() for row in rows]


def test_integers_format_as_python_formats_them(execute):
    values, form = np.int32([0, 7, -7, 123456789, -(2**31), 2**31 - 1]), " ".join(INTEGER_FORMATS)
    expected = [form % ((value,) * len(INTEGER_FORMATS)) for value in values.tolist()]
    assert formatted(execute, form, "int", values) == expected


def test_floats_format_as_python_formats_them(execute):
    rng = np.random.default_rng(5)
    edges = [0, -0.0, 0.5, 1.5, 2.5, 0.25, 9.9999999, 999999.5, 1e-5, 0.0001, 1e-45, 3.4e38, 100000, 1e6]
    values = np.float32([*edges, *rng.standard_normal(18) * 10.0 ** rng.integers(-8, 9, 18)])
    form = " ".join(FLOAT_FORMATS)
    expected = [form % ((value,) * len(FLOAT_FORMATS)) for value in values.tolist()]
    assert formatted(execute, form, "float", values) == expected


def test_the_console_takes_each_lanes_line_whole_and_in_order(execute):
    text = r"""
    void task(int i, void *) { vx_printf("lane %d has %.2f\n", i, i * 0.25f); }
    int main() {
      vx_spawn_tasks(8, task, 0);
      char cut[4];
      int needed = snprintf(cut, sizeof cut, "%s", "simulator");
      printf("%s %d %c %5.2s %#x %X %o %u %lld %hhd %p %%\n", cut, needed, 'c', "abc", 255, 255, 8, -1,
             -12345678901234, 255, (void *)16);
      printf("%f %F %g %e\n", __builtin_inff(), __builtin_nanf(""), 5e-324, 1.7976931348623157e308);
      vx_putint(-5, 2), vx_putchar(' '), vx_putfloat(1.5f, 2), puts("");
    }
    """
    assert execute(text, {}, {}, {"cores": 1}).console.splitlines() == [
        *(f"lane {i} has {i / 4:.2f}" for i in range(8)),
        "sim 9 c    ab 0xff FF 10 4294967295 -12345678901234 -1 0x10 %",
        "inf NAN 4.94066e-324 1.797693e+308",
        "-101 1.50",
    ]


def test_memory_functions_take_different_arguments_in_each_lane(execute):
    text = """#include <string.h>
    struct Job { unsigned to, from, size; } jobs[64];
    char rows[64][4][64];
    int results[64][3];
    void task(int i, void *) {
      const auto [to, from, size] = jobs[i];
      char (*row)[64] = rows[i];
      results[i][0] = strlen(row[0]);
      results[i][1] = strcmp(row[0], row[1]);
      results[i][2] = memcmp(row[0], row[1], size);
      memcpy(row[1] + to, row[0] + from, size);
      memmove(row[2] + to, row[2] + from, size);
      memset(row[3] + to, from, size);
    }
    int main() { vx_spawn_tasks_cluster(64, task, 0); }
    """
    rng = np.random.default_rng(6)
    jobs = rng.integers(0, 32, (64, 3), dtype=np.uint32)
    jobs[::2, :2] &= ~np.uint32(3)
    rows = rng.integers(1, 256, (64, 4, 64), dtype=np.uint8)
    rows[np.arange(64), 0, rng.integers(0, 20, 64)] = 0
    rows[:, 1, :12] = rows[:, 0, :12]
    run = execute(text, {"jobs": jobs, "rows": rows}, {"rows": "u8:64x4x64", "results": "i32:64x3"})

    def order(a, b):
        return (a > b) - (a < b)

    for (to, start, size), row, results in zip(jobs, rows, run.tiles["results"], strict=True):
        first, second = (row[i].tobytes() for i in (0, 1))
        strings = [each.partition(b"\0")[0] for each in (first, second)]
        assert results[0] == len(strings[0])
        assert np.sign(results[1:]).tolist() == [order(*strings), order(first[:size], second[:size])]
        row[1, to : to + size] = row[0, start : start + size]
        row[2, to : to + size] = row[2, start : start + size]
        row[3, to : to + size] = start
    np.testing.assert_array_equal(run.tiles["rows"], rows)
