"""Hooks into TVM's AMDGPU code generator."""
