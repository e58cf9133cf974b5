// Arithmetic, conversions, comparisons and literals, on operands that are not constants.
package main

import (
	"math"
	"math/bits"
	"unsafe"
)

//go:noinline
func id[T any](v T) T { return v }

func half[T int8 | uint64 | float32 | complex128](v T) T { return v/2 + 1 }

type record struct {
	name  string
	_     int8
	score float64
	extra any
	codes [5]uint16
}

func numbers() {
	println(id(int8(-128))/id(int8(-1)), id(-7)%id(2), id(uint8(200))+100, id(6)&^id(3), -id(0.0))
	println(id(int8(-8))>>id(uint8(200)), id(uint16(1))<<id(16), id(uint64(1))<<id(63), id(int32(1))<<id(uint64(1<<32)))
	println(float32(id(uint64(1<<64-1))), float64(id(uint64(1<<63+1025))), uint64(id(1.5e19)), uint32(id(4e9)), int8(id(-2.9)))
	println(id(1+2i)*id(3-1i), id(complex64(1+2i))/id(complex64(2i)), real(id(1+2i)), id(1i) == 1i)
	println(half(int8(9)), half(uint64(9)), half(float32(9)), half(9i))
	println(min(id(3), -2, 5), max(id("a"), "b"), max(id(math.NaN()), 1), min(id(0.0), -id(0.0)))
	high, low := bits.Mul64(id(uint64(1<<63)), 6)
	quotient, remainder := bits.Div64(high, low+1, 7)
	println(high, low, quotient, remainder, bits.TrailingZeros8(id(uint8(0))), bits.Len16(id(uint16(300))))
	println(bits.OnesCount32(id(uint32(0xf0f))), bits.RotateLeft8(id(uint8(0x81)), -1), math.Floor(id(-1.5)), math.Copysign(2, id(-1.0)))
}

func text() {
	b := []byte("héllo")
	s := string(b[:1]) + "-" + string(id(rune(0x4e16))) + id("") + string([]rune{'a', -1}) + string(b)
	b[0] = 'j'
	println(s, len([]rune(s)), string(b) == "jéllo", string(b) < s, map[string]int{"jéllo": 1}[string(b)])
	println(string(append([]byte(s[:2]+"x"), s[len(s):]...)), unsafe.String(&b[3], 2))
}

func composites() {
	a := record{name: id("a"), extra: 1, codes: [5]uint16{4: 9}}
	b := a
	println(a == b, any(a) == b, [2]record{a, b} == [2]record{b, a})
	b.score = math.NaN()
	println(b == b, b != a)

	table := [...]struct {
		n int
		s string
	}{{1, "a"}, {2, "b"}, 4: {id(5), "e"}, {6, "f"}, {7, "g"}}
	squares := map[[2]int8]string{{0, 0}: "z", {1, 1}: "a", {2, 4}: "b", {3, 9}: "c", {4, 16}: id("d"), {5, 25}: "e", {6, 36}: "f", {7, 49}: "g"}
	println(len(table), table[4].n, table[6].s, table[3].s == "", len(squares), squares[[2]int8{4, 16}], squares[[2]int8{7, 49}])

	holder := &struct{ items []*int }{}
	for i := range 5 {
		holder.items = append(holder.items, &i)
	}
	holder.items = holder.items[1:4]
	holder.items = append(holder.items, make([]*int, 1)...)
	println(len(holder.items), *holder.items[0], holder.items[3] == nil, copy(holder.items, holder.items[2:]), *holder.items[0])
}

func main() {
	numbers()
	text()
	composites()
}
