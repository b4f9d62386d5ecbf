"""`bench --profile`: the time and the memory traffic of each call that an inference makes."""
