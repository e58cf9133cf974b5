package main

// #include <stdint.h>
import "C"

import "runtime/cgo"

//export invoke
func invoke(handle C.uintptr_t, n C.int) (C.int, bool) {
	return C.int(cgo.Handle(handle).Value().(func(int) int)(int(n))), true
}
