"""The data sets that `load` knows by name, one file each."""
