"""Files, paths, full disks and early interrupts. Needs neither TVM nor ROCm."""
