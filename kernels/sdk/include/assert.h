// No include guard: as the standard asks, each inclusion looks at NDEBUG anew.
#include <simt/control.h>

// Prints the message from one of the active lanes, then executes ebreak.
SIMT_EXTERN __attribute__((noreturn)) void __simt_assert_failed(const char *condition, const char *file,
                                                                int line);

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
// pred leaves only the lanes that fail, if any do, so the branch is the same in all that are left.
#define assert(...)                                                                                        \
  ({                                                                                                       \
    const unsigned simt_failed_ = !(__VA_ARGS__);                                                          \
    if (__builtin_constant_p(simt_failed_) ? simt_failed_ : simt_any_left(simt_failed_, vx_thread_mask())) \
      __simt_assert_failed(#__VA_ARGS__, __FILE__, __LINE__);                                              \
  })
#endif

#if !defined(__cplusplus) && !defined(static_assert)
#define static_assert _Static_assert
#endif
