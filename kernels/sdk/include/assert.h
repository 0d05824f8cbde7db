// No include guard: as the standard asks, each inclusion looks at NDEBUG anew.
#include <simt/control.h>

// Prints the message from one of the active lanes, then executes ebreak.
SIMT_EXTERN __attribute__((noreturn)) void __simt_assert_failed(const char *condition, const char *file,
                                                                int line);

// pred leaves only the lanes that fail, if any do, so the branch is the same in all that are left.
#define SIMT_ASSERT_(text, file, line, ...)                                                                \
  ({                                                                                                       \
    const unsigned simt_failed_ = !(__VA_ARGS__);                                                          \
    if (__builtin_constant_p(simt_failed_) ? simt_failed_ : simt_any_left(simt_failed_, vx_thread_mask())) \
      __simt_assert_failed(text, file, line);                                                              \
  })

// SIMT_ASSERT_AT is for a library function that checks its arguments, and names its caller's line.
#undef assert
#undef SIMT_ASSERT_AT
#ifdef NDEBUG
#define assert(...) ((void)0)
#define SIMT_ASSERT_AT(file, line, ...) ((void)(file), (void)(line))
#else
#define assert(...) SIMT_ASSERT_(#__VA_ARGS__, __FILE__, __LINE__, __VA_ARGS__)
#define SIMT_ASSERT_AT(file, line, ...) SIMT_ASSERT_(#__VA_ARGS__, file, line, __VA_ARGS__)
#endif

#if !defined(__cplusplus) && !defined(static_assert)
#define static_assert _Static_assert
#endif
