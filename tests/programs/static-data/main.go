// Variables that are initialised statically, wholly or in part.
package main

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

type point struct {
	x, y int16
	name string
	next *point
}

func (p point) String() string { return p.name }

func named(name string, x int) *point { return &point{x: int16(x), name: "<" + name + ">"} }
func twice(p *point) [2]*point        { return [2]*point{p, p} }
func same[T any](v T) any             { return v }

func trace(n int) int {
	pc, _, _, _ := runtime.Caller(1)
	fmt.Println("trace", n, runtime.FuncForPC(pc).Name())
	return n
}

var (
	table     = [...]point{2: {1, -2, "two", nil}, {name: "three", next: &origin}}
	origin    = point{name: "origin"}
	element   = &table[3].y
	raw       = unsafe.Pointer(&table)
	pointers  = []*point{{x: 1}, nil, named("n", 70000)}
	alias     = pointers
	pair      = twice(&point{})
	numbers   = []any{1, 2.5, float32(0.1), 3i, complex64(1 - 2i), 'x', "s", true, nil, uint64(1 << 63), &origin}
	stringers = []fmt.Stringer{origin, &origin, point{name: "literal"}}
	boxed     = same(point{name: "boxed"})
	text      = []byte("text")
	failure   = errors.New("failure")
	holes     = struct {
		a, b int
		m    map[string]int
		v    any
	}{1, trace(2), map[string]int{"k": 3}, point{x: int16(trace(4))}}
	functions = []func(int) int{trace, func(n int) int { return trace(n) }}
	method    = (*point).String
	counter   = 1
	before    = counter
	_         = func() int { counter++; return trace(5) }()
	after     = counter
	used      = map[int]string{1: "a", 2: "b", 3: "c", 4: "d", 5: "e", 6: "f", 7: "g", 8: "h"}
	unused    = map[int]string{1: "a", 2: "b", 3: "c", 4: "d", 5: "e", 6: "f", 7: "g", 8: "h"}
)

func main() {
	*element = 9
	text[0] = 'n'
	fmt.Println(table[2].y, table[3].y, table[3].next, raw == unsafe.Pointer(&table[0]))
	fmt.Println(pointers[2], pointers[2].x, &alias[0] == &pointers[0], pair[0] == pair[1])
	fmt.Println(numbers, stringers, boxed, string(text), failure)
	fmt.Println(holes.a, holes.b, holes.m, holes.v.(point).x, functions[1](6), method(&origin))
	fmt.Println(before, after, used)

	// The collector must see pointers that are stored into static objects.
	pointers[0].next = &point{name: fmt.Sprint("heap", 1)}
	runtime.SetFinalizer(pointers[0].next, func(*point) { panic("freed") })
	runtime.GC()
	runtime.GC()
	fmt.Println(pointers[0].next)
}
