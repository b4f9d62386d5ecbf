"""What a compiled library says about itself: its manifest, signature and compile options."""
