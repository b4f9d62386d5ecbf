// Stand-in for libamd_comgr, through which MIOpen 7 compiles its OpenCL kernels. The first step
// that compiles makes the finished code object, and the later steps pass it on.
#include <amd_comgr/amd_comgr.h>

#include <algorithm>

#include "driver.h"

namespace {

struct Data {
  amd_comgr_data_kind_t kind;
  std::string name = {};
  std::string bytes = {};
};
using DataSet = std::vector<Data>;

struct Action {
  std::string architecture;
  std::vector<std::string> options;
};

template <class T, class Handle>
T& Open(Handle handle) {
  return *reinterpret_cast<T*>(handle.handle);  // NOLINT(performance-no-int-to-ptr)
}

template <class T, class Handle>
amd_comgr_status_t Create(Handle* handle, T object) {
  handle->handle = reinterpret_cast<uint64_t>(new T(std::move(object)));
  return AMD_COMGR_STATUS_SUCCESS;
}

template <class T, class Handle>
amd_comgr_status_t Destroy(Handle handle) {
  delete &Open<T>(handle);
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t PassOn(const DataSet& inputs, amd_comgr_data_kind_t from, DataSet& results,
                          amd_comgr_data_kind_t to) {
  for (const Data& data : inputs) {
    if (data.kind == from) results.push_back({to, data.name, data.bytes});
  }
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t CompileSources(const Action& action, const DataSet& inputs, DataSet& results) {
  for (const Data& data : inputs) {
    if (data.kind != AMD_COMGR_DATA_KIND_SOURCE) continue;
    const auto compiled =
        hipsim::Compile({data.name, data.bytes}, action.options, action.architecture);
    results.push_back({AMD_COMGR_DATA_KIND_LOG, "log", compiled.log});
    if (compiled.code.empty()) return AMD_COMGR_STATUS_ERROR;
    results.push_back({AMD_COMGR_DATA_KIND_BC, data.name, compiled.code});
  }
  return AMD_COMGR_STATUS_SUCCESS;
}

}  // namespace

amd_comgr_status_t amd_comgr_do_action(amd_comgr_action_kind_t kind, amd_comgr_action_info_t info,
                                       amd_comgr_data_set_t input, amd_comgr_data_set_t result) {
  const auto& inputs = Open<DataSet>(input);
  auto& results = Open<DataSet>(result);
  switch (kind) {
    case AMD_COMGR_ACTION_ADD_PRECOMPILED_HEADERS:
      return PassOn(inputs, AMD_COMGR_DATA_KIND_SOURCE, results, AMD_COMGR_DATA_KIND_SOURCE);
    case AMD_COMGR_ACTION_COMPILE_SOURCE_WITH_DEVICE_LIBS_TO_BC:
      return CompileSources(Open<Action>(info), inputs, results);
    case AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE:
      return PassOn(inputs, AMD_COMGR_DATA_KIND_BC, results, AMD_COMGR_DATA_KIND_RELOCATABLE);
    case AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE:
      return PassOn(inputs, AMD_COMGR_DATA_KIND_RELOCATABLE, results,
                    AMD_COMGR_DATA_KIND_EXECUTABLE);
    default:
      results.push_back({AMD_COMGR_DATA_KIND_LOG, "log", "The simulated GPU cannot run assembly."});
      return AMD_COMGR_STATUS_ERROR;
  }
}

void amd_comgr_get_version(size_t* major, size_t* minor) {
  *major = AMD_COMGR_INTERFACE_VERSION_MAJOR;
  *minor = AMD_COMGR_INTERFACE_VERSION_MINOR;
}

amd_comgr_status_t amd_comgr_status_string(amd_comgr_status_t status, const char** text) {
  *text = status == AMD_COMGR_STATUS_SUCCESS ? "SUCCESS" : "an error of the simulated comgr";
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t amd_comgr_create_data(amd_comgr_data_kind_t kind, amd_comgr_data_t* data) {
  return Create(data, Data{kind});
}

amd_comgr_status_t amd_comgr_release_data(amd_comgr_data_t data) { return Destroy<Data>(data); }

amd_comgr_status_t amd_comgr_set_data_name(amd_comgr_data_t data, const char* name) {
  Open<Data>(data).name = name;
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t amd_comgr_set_data(amd_comgr_data_t data, size_t size, const char* bytes) {
  Open<Data>(data).bytes.assign(bytes, size);
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t amd_comgr_get_data(amd_comgr_data_t data, size_t* size, char* bytes) {
  const std::string& content = Open<Data>(data).bytes;
  *size = bytes ? content.copy(bytes, *size) : content.size();
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t amd_comgr_create_data_set(amd_comgr_data_set_t* set) {
  return Create(set, DataSet());
}

amd_comgr_status_t amd_comgr_destroy_data_set(amd_comgr_data_set_t set) {
  return Destroy<DataSet>(set);
}

amd_comgr_status_t amd_comgr_data_set_add(amd_comgr_data_set_t set, amd_comgr_data_t data) {
  Open<DataSet>(set).push_back(Open<Data>(data));
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t amd_comgr_action_data_count(amd_comgr_data_set_t set, amd_comgr_data_kind_t kind,
                                               size_t* count) {
  const auto& all = Open<DataSet>(set);
  *count = std::count_if(all.begin(), all.end(), [&](const Data& one) { return one.kind == kind; });
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t amd_comgr_action_data_get_data(amd_comgr_data_set_t set,
                                                  amd_comgr_data_kind_t kind, size_t index,
                                                  amd_comgr_data_t* data) {
  for (const Data& one : Open<DataSet>(set)) {
    if (one.kind == kind && index-- == 0) return Create(data, one);
  }
  return AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT;
}

amd_comgr_status_t amd_comgr_create_action_info(amd_comgr_action_info_t* info) {
  return Create(info, Action());
}

amd_comgr_status_t amd_comgr_destroy_action_info(amd_comgr_action_info_t info) {
  return Destroy<Action>(info);
}

amd_comgr_status_t amd_comgr_action_info_set_isa_name(amd_comgr_action_info_t info,
                                                      const char* name) {
  const std::string isa = name;  // amdgcn-amd-amdhsa--gfx90a:xnack-
  Open<Action>(info).architecture = isa.substr(isa.find("--") + 2);
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t amd_comgr_action_info_set_option_list(amd_comgr_action_info_t info,
                                                         const char* options[], size_t count) {
  Open<Action>(info).options.assign(options, options + count);
  return AMD_COMGR_STATUS_SUCCESS;
}

// The source's name tells its language, and there is always a log.
amd_comgr_status_t amd_comgr_action_info_set_language(amd_comgr_action_info_t /*info*/,
                                                      amd_comgr_language_t /*language*/) {
  return AMD_COMGR_STATUS_SUCCESS;
}

amd_comgr_status_t amd_comgr_action_info_set_logging(amd_comgr_action_info_t /*info*/,
                                                     bool /*logging*/) {
  return AMD_COMGR_STATUS_SUCCESS;
}
