"""Physics alone: the System interface, and each vehicle."""
