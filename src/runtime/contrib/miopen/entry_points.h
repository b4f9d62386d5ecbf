// Each file of entry points has one function that registers them with TVM.
#ifndef TVM_MIOPEN_ENTRY_POINTS_H_
#define TVM_MIOPEN_ENTRY_POINTS_H_

namespace tvm_miopen::relay {

void RegisterConvolutions();
void RegisterProducts();
void RegisterSoftmax();
void RegisterControl();
void RegisterFaults();
void RegisterKernelLoader();
void RegisterStreams();
void RegisterSessions();

}  // namespace tvm_miopen::relay

#endif  // TVM_MIOPEN_ENTRY_POINTS_H_
