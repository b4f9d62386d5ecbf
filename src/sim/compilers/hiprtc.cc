// Stand-in for libhiprtc, through which MIOpen 7 compiles its HIP kernels.
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstring>

#include "driver.h"

struct _hiprtcProgram {  // NOLINT(bugprone-reserved-identifier): hipRTC's name
  hipsim::Source source;
  hipsim::Compiled compiled;
};

hiprtcResult hiprtcVersion(int* major, int* minor) {
  *major = 9;
  *minor = 0;
  return HIPRTC_SUCCESS;
}

const char* hiprtcGetErrorString(hiprtcResult result) {
  return result == HIPRTC_SUCCESS ? "HIPRTC_SUCCESS" : "an error of the simulated hipRTC";
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* text, const char* name,
                                 int header_count, const char* const* headers,
                                 const char* const* header_names) {
  *program = new _hiprtcProgram{{name, text}, {}};
  for (int index = 0; index < header_count; ++index) {
    (*program)->source.headers[header_names[index]] = headers[index];
  }
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  delete *program;
  *program = nullptr;
  return HIPRTC_SUCCESS;
}

// MIOpen names no architecture, which means that of the current device.
hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int option_count,
                                  const char* const* options) {
  int device = 0;
  hipDeviceProp_t properties{};
  if (hipGetDevice(&device) != hipSuccess ||
      hipGetDeviceProperties(&properties, device) != hipSuccess) {
    return HIPRTC_ERROR_INVALID_INPUT;
  }
  program->compiled =
      hipsim::Compile(program->source, {options, options + option_count}, properties.gcnArchName);
  return program->compiled.code.empty() ? HIPRTC_ERROR_COMPILATION : HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* bytes) {
  *bytes = program->compiled.code.size();
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) {
  program->compiled.code.copy(code, std::string::npos);
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* bytes) {
  *bytes = program->compiled.log.size() + 1;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) {
  std::memcpy(log, program->compiled.log.c_str(), program->compiled.log.size() + 1);
  return HIPRTC_SUCCESS;
}
