// Stands in for the one header that TVM's runtime needs and the wheel in .venv-relay lacks.
#ifndef TVM_SUPPORT_SPAN_H_
#define TVM_SUPPORT_SPAN_H_

#include <vector>

namespace tvm::support {

template <typename Stored, typename Element>
using Span = std::vector<Element>;

}  // namespace tvm::support

#endif  // TVM_SUPPORT_SPAN_H_
