; Divides unsigned 64-bit numbers. LLVM's own code for that is four times as long, and a model with
; symbolic sizes has hundreds of copies, in the kernels for huge tensors.

declare i64 @llvm.ctlz.i64(i64, i1)

define linkonce_odr hidden i64 @tvm_miopen_math_long_division_uint64(i64 %whole, i64 %divisor) alwaysinline nounwind {
start:
  %either = or i64 %whole, %divisor
  %is_short = icmp ult i64 %either, 4294967296
  br i1 %is_short, label %short, label %long

short:
  %short_whole = trunc i64 %whole to i32
  %short_divisor = trunc i64 %divisor to i32
  %short_quotient = udiv i32 %short_whole, %short_divisor
  %widened = zext i32 %short_quotient to i64
  ret i64 %widened

long:
  %highest = call i64 @llvm.ctlz.i64(i64 %divisor, i1 true)
  %first = trunc i64 %highest to i32
  br label %step

; One bit of the quotient at a time, from the highest that it can have.
step:
  %bit = phi i32 [ %first, %long ], [ %next_bit, %step ]
  %rest = phi i64 [ %whole, %long ], [ %next_rest, %step ]
  %quotient = phi i64 [ 0, %long ], [ %next_quotient, %step ]
  %shift = zext i32 %bit to i64
  %multiple = shl i64 %divisor, %shift
  %fits = icmp uge i64 %rest, %multiple
  %taken = select i1 %fits, i64 %multiple, i64 0
  %next_rest = sub i64 %rest, %taken
  %doubled = shl i64 %quotient, 1
  %digit = zext i1 %fits to i64
  %next_quotient = or i64 %doubled, %digit
  %next_bit = sub i32 %bit, 1
  %goes_on = icmp sgt i32 %bit, 0
  br i1 %goes_on, label %step, label %end

end:
  ret i64 %next_quotient
}
