"""The work behind the commands `bench`, `verify` and `doctor`, and their array files."""
