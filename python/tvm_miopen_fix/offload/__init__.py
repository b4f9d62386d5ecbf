"""The parts of compiling that Relax and Relay share."""
