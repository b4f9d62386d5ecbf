// What HIP forbids while a stream is captured. Each refusal also spoils the captures concerned.
#ifndef HIPSIM_HIP_CAPTURE_H_
#define HIPSIM_HIP_CAPTURE_H_

#include "queue.h"

namespace hipsim {

// For calls such as hipMalloc, which the modes of the thread and of each capture may allow.
void RefuseUnlessModeAllows(const char* action);

// For hipDeviceSynchronize, hipMemcpy and hipMemset, which no mode allows in any thread.
void RefuseDuringAnyCapture(const char* action, hipError_t code = hipErrorStreamCaptureImplicit);

// For calls that make the host wait for `stream`, or ask how far it is.
void RefuseToWatch(Stream& stream, const char* action);

// Puts a node into a graph that is built by hand. Only chains are simulated.
hipGraphNode_t AppendNode(hipGraph_t graph, const hipGraphNode_t* dependencies, size_t count,
                          Operation operation);

[[noreturn]] void Spoil(Capture& capture, const char* action,
                        hipError_t code = hipErrorStreamCaptureUnsupported);

}  // namespace hipsim

#endif  // HIPSIM_HIP_CAPTURE_H_
