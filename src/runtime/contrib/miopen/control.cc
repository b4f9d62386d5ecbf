// tvm_miopen.h as packed functions, which is how they are reached over TVM's RPC.
#include "runtime/common/control.h"

#include <tuple>
#include <type_traits>

#include "entry_points.h"
#include "packed_function.h"

namespace tvm_miopen::relay {
namespace {

void ReturnFrom(const Call& call, int64_t number) { call.Return(IntValue(number)); }
void ReturnFrom(const Call& call, const std::string& text) { call.Return(TextValue(text.c_str())); }

template <typename Result, typename... Texts>
void CallWithTexts(Result (*function)(const Texts&...), const Call& call) {
  call.ExpectCount(sizeof...(Texts));
  [[maybe_unused]] int index = 0;
  const std::tuple<Texts...> arguments{Texts(call.Text(index++))...};  // Braces keep the order.
  if constexpr (std::is_void_v<Result>) {
    std::apply(function, arguments);
  } else {
    ReturnFrom(call, std::apply(function, arguments));
  }
}

}  // namespace

void RegisterControl() {
  control::ForEachFunction([](const char* name, auto function) {
    Register(name, [](const Call& call) { CallWithTexts(decltype(function)::kPointer, call); });
  });
}

}  // namespace tvm_miopen::relay
