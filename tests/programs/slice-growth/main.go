// Slices that start in the frame keep their elements, and have the capacities that Go gives them.
package main

import (
	"fmt"
	"runtime"
	"testing"
)

type pair struct {
	name *string
	n    int
}

func (p *pair) bump() { p.n++ }

var kept []int
var pointer *int

//go:noinline
func returned(n int) []int {
	var s []int
	for i := range n {
		s = append(s, i)
	}
	return s
}

//go:noinline
func named(n int) (s []byte) {
	for i := range n {
		s = append(s, byte(i))
	}
	return
}

//go:noinline
func stepwise(n int) ([]int16, int) {
	var s []int16
	total := 0
	for i := range n {
		s = append(s, int16(i))
		total += cap(s)
		if i == 4 {
			s = s[2:]
		}
	}
	return s, total
}

//go:noinline
func parameter(s []string, n int) []string {
	for i := range n {
		s = append(s, fmt.Sprint(i))
	}
	return s
}

//go:noinline
func assigned(n int) {
	s := []int{}
	for i := range n {
		s = append(s, i)
	}
	kept = s
	s = append(s, -1)
	s[0] = 9
}

//go:noinline
func withPointers(n int) []pair {
	var s []pair
	for i := range n {
		name := fmt.Sprint("name", i)
		s = append(s, pair{&name, i})
		deepen(200 * i)
		runtime.GC()
	}
	return s
}

//go:noinline
func sharedElement() []int {
	var s []int
	s = append(s, 1)
	s = append(s, 2)
	pointer = &s[0]
	return s
}

//go:noinline
func methodValue() ([]pair, func()) {
	var s []pair
	s = append(s, pair{})
	s = append(s, pair{})
	bump := s[1].bump
	return s, bump
}

//go:noinline
func recovered() (s []int) {
	defer func() { recover() }()
	for i := range 3 {
		s = append(s, i)
	}
	if len(s) == 3 {
		panic("stop")
	}
	return
}

// The loop must see 1 to 4. Go 1.26.8 reuses the array, and so gives 301.
//
//go:noinline
func rangedWhileRefilled() (out []byte, sum int) {
	var s []byte
	for i := range 4 {
		s = append(s, byte(i+1))
	}
	for _, b := range s {
		s = nil
		s = append(s, 100, 100, 100, 100)
		sum += int(b) + cap(s)*0
	}
	out = s
	return
}

func generic[T any](values ...T) []T {
	var s []T
	for _, value := range values {
		s = append(s, value)
	}
	return s
}

//go:noinline
func local(s []int) int {
	s = append(s, 1)
	return cap(s)*10 + cap(append([]int32(nil), 1))
}

//go:noinline
func deepen(n int) int {
	var pad [64]int
	if n == 0 {
		return 0
	}
	pad[n%64] = n
	return deepen(n-1) + pad[0]
}

func main() {
	for _, n := range []int{0, 1, 3, 4, 5, 9, 33} {
		a, b, c := returned(n), named(n), parameter(nil, n)
		d, total := stepwise(n)
		assigned(n + 1)
		deepen(10)
		fmt.Println(n, a == nil, cap(a), cap(b), cap(c), cap(d), total, cap(kept))
		fmt.Println(a[:min(n, 5)], b[:min(n, 5)], c[:min(n, 5)], d[:min(n, 5)], kept[:min(n, 5)])
	}
	fmt.Println(testing.AllocsPerRun(10, func() { kept = returned(4) }))
	for n := range 4 {
		s := withPointers(n)
		deepen(10)
		runtime.GC()
		for _, p := range s {
			fmt.Print(*p.name, ":", p.n, " ")
		}
		fmt.Println(cap(s))
	}
	s := sharedElement()
	*pointer = 7
	pairs, bump := methodValue()
	bump()
	r := recovered()
	deepen(10)
	fmt.Println(s, pairs[1].n, r)
	fmt.Println(rangedWhileRefilled())
	fmt.Println(generic("a", "b"), generic(struct{}{}, struct{}{}), generic([5]int{1}, [5]int{2}), local(nil))
}
