// Calls between Go and C in both directions, on Go's threads and on one that C starts.
package main

/*
#cgo CFLAGS: -DSCALE=3 -I${SRCDIR}/include
#cgo linux,amd64 LDFLAGS: -lm
#cgo windows LDFLAGS: -lmissing
#cgo noescape length
#cgo nocallback length
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "shapes.h"

static int length(const char *text) { return strlen(text); }
static int fail(void) { errno = ENOENT; return -1; }
static int is_stdout(FILE *file) { return file == stdout; }
static int is_free(void *function) { return function == (void *)free; }
*/
import "C"

import (
	"fmt"
	"net"
	"os/user"
	"runtime"
	"runtime/cgo"
	"testing"
	"unsafe"
)

func main() {
	text := C.CString("héllo")
	defer C.free(unsafe.Pointer(text))
	fmt.Println(C.length(text), C.GoString(text), C.SCALE, C.sqrt(C.double(len(runtime.GOOS)+4)))

	fmt.Println(testing.AllocsPerRun(10, func() {
		letters := [...]C.char{'a', 0}
		C.length(&letters[0])
	}))

	fmt.Printf("%+v\n", C.scaled(C.struct_box{tag: 'b', width: 2.5, height: 4}))
	C.counter += 2
	fmt.Println(C.counter, C.is_stdout(C.stdout), C.is_free(unsafe.Pointer(C.free)))
	_, err := C.fail()
	fmt.Println(err)

	// The stack grows and the collector runs while C frames are between Go's.
	handle := cgo.NewHandle(func(n int) int { runtime.GC(); return depth(n) })
	fmt.Println(C.call_back(C.uintptr_t(handle), 10000), C.call_from_thread(C.uintptr_t(handle), 20000))
	fmt.Println(recovered(func() { C.call_back(C.uintptr_t(cgo.NewHandle(func(int) int { panic("through C") })), 0) }))

	pointer := new(*int)
	*pointer = new(int)
	fmt.Println(recovered(func() { C.is_free(unsafe.Pointer(pointer)) }) != nil)

	root, err := user.LookupId("0")
	fmt.Println(root.Username, err)
	fmt.Println(net.LookupPort("tcp", "80"))
}

func depth(n int) int {
	if n == 0 {
		return 0
	}
	return depth(n-1) + 1
}

func recovered(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}
