"""The parts of compiling that Relay and Relax share."""
