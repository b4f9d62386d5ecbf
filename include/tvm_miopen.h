/* Settings, statistics and plan files of the MIOpen back end. Safe to call from any thread. */
#ifndef TVM_MIOPEN_H_
#define TVM_MIOPEN_H_

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
  TVM_MIOPEN_OK = 0,
  TVM_MIOPEN_VALUE_ERROR = 1, /* The caller's mistake. */
  TVM_MIOPEN_RUNTIME_ERROR = 2
} tvm_miopen_status;

/* The message of this thread's last failed call, valid until its next one. */
const char* tvm_miopen_last_error(void);

/* Changes a setting, and overrides its TVM_MIOPEN_* variable. Needs no GPU.
 *   search           auto, exhaustive, fast, none or tune
 *   deterministic    true or false
 *   workspace_limit  a size such as 512MiB, or none
 *   max_plans        a positive number
 *   check_solvers    true or false */
tvm_miopen_status tvm_miopen_configure(const char* name, const char* value);

/* Points `*json` at the statistics, valid until this thread asks again. Needs no GPU. */
tvm_miopen_status tvm_miopen_stats(const char** json);

/* Between these, the calling thread holds a contest for each size of a layer that has had none.
 * Otherwise only a layer's first size has one. They may be nested, and need no GPU. */
tvm_miopen_status tvm_miopen_begin_warm_up(void);
tvm_miopen_status tvm_miopen_end_warm_up(void);

/* Writes every plan found or loaded so far, with its kernels. `count` may be NULL. */
tvm_miopen_status tvm_miopen_save_plans(const char* path, size_t* count);

/* Adds the plans of a file. One that is damaged, or made for another GPU or MIOpen, gives a warning
 * on stderr and a count of 0; one that cannot be opened is an error. `count` may be NULL. */
tvm_miopen_status tvm_miopen_load_plans(const char* path, size_t* count);

/* From now on, stores each plan in this folder as it is found, and looks there before a search or
 * contest. The folder must exist, and be private to the user. "" turns that off. Needs no GPU. */
tvm_miopen_status tvm_miopen_cache_plans(const char* folder);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif /* TVM_MIOPEN_H_ */
