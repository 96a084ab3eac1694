"""The commands of `adaptdel-bench`."""
