/* The side library for TVM 0.14 to 0.19. Settings, statistics and plans are in tvm_miopen.h. */
#ifndef TVM_MIOPEN_RELAY_H_
#define TVM_MIOPEN_RELAY_H_

#ifdef __cplusplus
extern "C" {
#endif

/* Puts our packed functions in the place of TVM's. Call it before running a model, unless you link
 * through the CMake package, which does. Returns 0, or -1 with the cause in TVMGetLastError(). */
__attribute__((visibility("default"))) int tvm_miopen_relay_register(void);

#ifdef __cplusplus
}
#endif

#endif /* TVM_MIOPEN_RELAY_H_ */
