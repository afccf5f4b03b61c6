package prefetch

func lines(address, sizeBytes uintptr)
