"""Files, and the formats that poses come in. Nothing here knows a data set."""
