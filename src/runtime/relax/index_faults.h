// Reports the indices that kernels have found to be out of range.
#ifndef TVM_MIOPEN_INDEX_FAULTS_H_
#define TVM_MIOPEN_INDEX_FAULTS_H_

namespace tvm_miopen {

// Call it after waiting for `stream`. Throws TVM's IndexError, once, if a kernel there met one.
void RaiseIndexFault(int device, void* stream);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_INDEX_FAULTS_H_
