package prefetch

import "unsafe"

// After asks for count elements, from so many beyond a slice's last on.
func After[T any](s []T, beyond, count int) {
	// unsafe: the address is only a number, as a pointer may not lead outside its object.
	size := unsafe.Sizeof(*new(T))
	lines(uintptr(unsafe.Pointer(unsafe.SliceData(s)))+uintptr(len(s)+beyond)*size, uintptr(count)*size)
}
