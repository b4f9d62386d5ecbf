#include "core/conv/workload.h"

#include "core/support/messages.h"
#include "core/support/tensors.h"

namespace tvm_miopen {

int64_t ConvWorkload::Volume(int32_t WorkloadAxis::* size) const {
  int64_t volume = 1;
  for (int axis = 0; axis < rank; ++axis) volume *= axes.at(axis).*size;
  return volume;
}

std::string ConvWorkload::ToString() const {
  const auto per_axis = [this](int32_t WorkloadAxis::* field) {
    std::string text;
    for (int axis = 0; axis < rank; ++axis) text += Text(axis ? "x" : "", axes.at(axis).*field);
    return text;
  };
  const auto unless_default = [&](const char* label, int32_t WorkloadAxis::* field) {
    for (const WorkloadAxis& axis : axes) {
      if (axis.*field != WorkloadAxis().*field) return Text(' ', label, '=', per_axis(field));
    }
    return std::string();
  };
  return Text("conv", rank, transposed ? "d_transpose " : "d ", TypeName(type),
              channels_last ? " channels-last" : "", " batch=", batch, " channels=", input_channels,
              "->", output_channels, " image=", per_axis(&WorkloadAxis::input),
              " kernel=", per_axis(&WorkloadAxis::kernel),
              unless_default("stride", &WorkloadAxis::stride),
              unless_default("padding", &WorkloadAxis::padding),
              unless_default("dilation", &WorkloadAxis::dilation),
              unless_default("output_padding", &WorkloadAxis::output_padding),
              groups == 1 ? "" : Text(" groups=", groups));
}

std::string SoftmaxWorkload::ToString() const {
  return Text(kind == SoftmaxKind::kLog ? "log_softmax " : "softmax ", TypeName(type),
              " over the middle of ", outer, 'x', length, 'x', inner);
}

}  // namespace tvm_miopen
