"""Operators that we write as tensor expressions, in place of TVM's."""
