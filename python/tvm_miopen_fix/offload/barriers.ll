; What TVM's barriers become. The fences make the wavefront wait for its own loads and stores, which
; the barrier instruction alone does not.

declare void @llvm.amdgcn.s.barrier()
declare void @llvm.amdgcn.wave.barrier()

define linkonce_odr hidden void @tvm_miopen_block_barrier() alwaysinline convergent nounwind {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

; Fences for the wavefront alone would bind only the compiler. These also wait, so the result does
; not depend on the order in which the hardware serves the lanes.
define linkonce_odr hidden void @tvm_miopen_wavefront_barrier() alwaysinline convergent nounwind {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("workgroup") acquire
  ret void
}
