// Statements whose operands overlap, and generic code whose meaning depends on its type arguments.
package main

import "unsafe"

type inner struct{ x, y int }
type middle struct{ *inner }
type outer struct{ middle }

type shape interface{ area() int }
type square int

func (s square) area() int { return int(s * s) }

func text[T ~string | ~[]byte | ~[]rune]() T       { return T("héj") }
func letter[T ~string | ~int | ~float32]() T       { return T(65) }
func boxed[T any](v square) any                    { return any(v).(T) }
func same[T comparable](a T, b any) bool           { return a == b }
func measure[T shape](v T) (func() int, int)       { return v.area, T.area(v) }
func last[T [1]int | [3]int | []int](v T) int      { return v[len(v)-1] }
func size[T any]() uintptr                         { return unsafe.Sizeof(struct{ a, b T }{}) }
func join[T string | []byte](b []byte, s T) string { return string(append(b, s[1:]...)) }

func instances() {
	println(text[string](), len(text[[]byte]()), len(text[[]rune]()), letter[string](), letter[int](), letter[float32]())
	println(boxed[shape](2) == square(2), boxed[square](2) == square(2), same(square(1), square(1)), same[shape](square(1), 1))
	three := square(3)
	for _, bound := range []func() (func() int, int){
		func() (func() int, int) { return measure(three) },
		func() (func() int, int) { return measure(&three) },
		func() (func() int, int) { return measure[shape](three) },
	} {
		later, now := bound()
		print(later(), now, " ")
	}
	println(last([1]int{4}), last([3]int{2: 5}), last([]int{6}), size[int16](), join(nil, "abc"), join(nil, []byte("xyz")))
}

func bump(p *int) int { *p++; return *p }

func overlaps() {
	first, second := &inner{}, &inner{}
	o := outer{middle{first}}
	o.inner, o.x = second, 1
	println(first.x, second.x)

	var closures []func() int
	for big := [40]int{}; big[0] < 3; big[0]++ {
		closures = append(closures, func() int { return big[0] })
	}
	println(closures[0](), closures[1](), closures[2]())

	var numbers, kept []int
	for i := range 3 {
		numbers = nil
		numbers = append(numbers, i)
		if i == 0 {
			kept = numbers
		}
	}
	println(kept[0], numbers[0])

	n := 0
	pair := func() (int, int) { return n, bump(&n) }
	println(pair())
	rows := [3][9]int{{1}, {2}, {3}}
	rows[0], rows[1], rows[2] = rows[1], rows[2], rows[0]
	for i, row := range rows {
		rows[2-i][0] = 0
		print(row[0])
	}
	println()

	s := []int{1, 2, 3}
	s = append(s[:1], s[2], s[1])
	m := map[string][]int{"s": s}
	m["s"], m = append(m["s"], 4), nil
	println(s[1], s[2], len(m))
}

func main() {
	instances()
	overlaps()
}
