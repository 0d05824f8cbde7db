"""The smallest kernel, written for single threads."""

from simt.lang import In, Out, blocks, cdiv, kernel, num_threads, thread_id


@kernel(reference=lambda a, b: a + b)
def vector_add(a: In("f32[n]"), b: In("f32[n]"), c: Out("f32[n]"), *, n: int = 1000):
    """c = a + b, with one thread for each element."""
    for block in blocks(cdiv(n, num_threads())):
        i = block * num_threads() + thread_id()
        if i < n:
            c[i] = a[i] + b[i]
