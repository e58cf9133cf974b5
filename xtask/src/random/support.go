package p

import (
	"runtime"
	"unsafe"
)

var (
	checksum uint64
	// Ends calls early, so that nested loops and calls cannot run for long.
	fuel int
)

func mix(a, b uint64) uint64 { return (a ^ b ^ a>>29) * 0x9e3779b97f4a7c15 }
func note(value uint64)      { checksum = mix(checksum, value) + 1 }

// A constant for the optimizer, once inlined, but not for the type checker.
func id[T any](value T) T { return value }

//go:noinline
func opaque[T any](value T) T { return value }

func pointer[T any](value T) *T { return &value }

func choose[T any](condition bool, a, b T) T {
	if condition {
		return a
	}
	return b
}

// An index for a length, which is out of range only if that is zero.
func within(index uint, length int) int { return int(index % uint(max(length, 1))) }

func tail(text string, from uint) string { return text[within(from, len(text)):] }
func short(text string) string           { return text[:min(len(text), 40)] }

func part[S ~[]E, E any](s S, from, to uint) S {
	s = s[within(from, len(s)):]
	return s[:within(to, len(s)+1)]
}

// Always copies, since the capacity that append gives is not specified.
func grow[S ~[]E, E any](s S, value E) S {
	n := min(len(s), 8)
	return append(s[:n:n], value)
}

func each[S ~[]E, E any](s S) func(func(E) bool) {
	return func(yield func(E) bool) {
		for _, value := range s {
			if !yield(value) {
				return
			}
		}
	}
}

// What converting a float that is out of range gives is not specified.
func whole(f float64) int64 {
	if f > -1e18 && f < 1e18 {
		return int64(f)
	}
	return 7
}

func sumFloat(f float64) uint64 {
	if f != f {
		return 1
	}
	return *(*uint64)(unsafe.Pointer(&f))
}

func sumString(text string) (sum uint64) {
	for i, r := range text {
		sum = mix(sum, uint64(r)+uint64(i))
	}
	return sum
}

func attempt(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}

// Moves the stack, or collects garbage, under the caller's live pointers.
func disturb(depth int) {
	var frame [64]int
	if depth > 0 {
		disturb(depth - 1 + opaque(frame)[depth%64])
	} else if fuel%8 == 0 {
		runtime.GC()
	}
}

// Each call gets a small stack of its own.
func run(name string, f func()) {
	done := make(chan bool)
	fuel = 100
	go func() { done <- attempt(f) }()
	panicked := <-done
	println(name, panicked, checksum)
}
