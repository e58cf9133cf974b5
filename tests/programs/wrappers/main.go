// Methods that are reached through embedding, pointers, interfaces and func values.
package main

import (
	"fmt"
	"math"
)

type inner struct{ a, b int }

func (i inner) Sum(more ...int) (int, string) { return i.a + i.b + len(more), "sum" }
func (i *inner) Add(n int)                    { i.a += n }
func (inner) Recover()                        { fmt.Println("recovered:", recover()) }

type summer interface {
	Sum(...int) (int, string)
}

type (
	byValue struct {
		pad [5]string
		inner
	}
	byPointer   struct{ *byValue }
	byInterface struct {
		pad int
		summer
	}
	direct struct {
		_ struct{}
		*inner
	}
)

func attempt(f func()) {
	defer func() { fmt.Println("panic:", recover()) }()
	f()
}

type key struct {
	small [3]byte
	_     int32
	text  [2]string
	float float64
	boxed any
	bytes [40]byte
}

func main() {
	v := &byValue{inner: inner{1, 2}}
	for _, s := range []summer{v.inner, &v.inner, *v, v, byPointer{v}, &byPointer{v}, byInterface{0, v}, direct{inner: &v.inner}} {
		fmt.Print(fmt.Sprintln(s.Sum(1))[:2])
		fmt.Print(fmt.Sprintln(summer.Sum(s))[:2])
		bound := s.Sum
		fmt.Println(bound(1, 2))
	}
	add, sum := byPointer{v}.Add, v.Sum
	add(10)
	(*byValue).Add(v, 100)
	byPointer.Add(byPointer{v}, 1000)
	fmt.Println(sum())
	fmt.Println(v.Sum())

	attempt(func() { (*inner).Sum(nil) })
	attempt(func() { summer(byPointer{}).Sum() })
	attempt(func() { summer(byInterface{}).Sum() })
	attempt(func() { defer interface{ Recover() }(byPointer{v}).Recover(); panic("through a wrapper") })

	counts := map[key]int{}
	for _, k := range []key{{}, {float: math.Copysign(0, -1)}, {text: [2]string{1: "a"}}, {text: [2]string{"a"}}, {boxed: 1}, {bytes: [40]byte{39: 1}}, {float: math.NaN()}} {
		counts[k]++
		fmt.Print(counts[k], any(k) == any(key{}), " ")
	}
	fmt.Println(len(counts))
	attempt(func() { fmt.Println(key{float: 1, boxed: []int{}} == key{boxed: []int{}}) })
	attempt(func() { counts[key{boxed: []int{}}]++ })
}
