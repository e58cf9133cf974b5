// What reflection sees of types: strings, kinds, methods, identity and pointer masks.
package main

import (
	"fmt"
	"io"
	"reflect"
	"runtime"
	"testing/quick"
	"unsafe"
)

type (
	E                      struct{ x int }
	G[T any]               struct{ v T }
	P[K comparable, V any] map[K]V
	Int                    = int
	hidden                 interface {
		N()
		m()
	}
)

func (E) Value() int     { return 1 }
func (*E) Pointer() int  { return 2 }
func (E) private()       {}
func (g G[T]) Get() T    { return g.v }
func (g *G[T]) Set(v T)  { g.v = v }
func local[T any]() any  { type L struct{ _ T }; return L{} }
func nested[T any]() any { type M[U any] struct{}; return G[M[string]]{} }

func show[T any]() {
	t := reflect.TypeFor[T]()
	fmt.Printf("%v | %q %q %v %d %v", t, t.Name(), t.PkgPath(), t.Kind(), t.Size(), t.Comparable())
	for i := range t.NumMethod() {
		fmt.Print(" ", t.Method(i).Name, t.Method(i).PkgPath)
	}
	fmt.Println(" |", reflect.PointerTo(t).NumMethod())
}

type large struct {
	words [20000]uintptr
	last  *int
}

var keep *large

func main() {
	type Loc struct{}
	show[byte]()
	show[any]()
	show[error]()
	show[unsafe.Pointer]()
	show[E]()
	show[*E]()
	show[struct{ *E }]()
	show[struct {
		a int `k:"v"`
		E
		Int
		_ bool
	}]()
	show[hidden]()
	show[interface {
		io.Closer
		m(...int) (int, error)
	}]()
	show[chan (<-chan int)]()
	show[chan<- func() []E]()
	show[[3]map[string]*E]()
	show[G[rune]]()
	show[*G[Loc]]()
	show[G[quick.Config]]()
	show[G[struct {
		a int
		Int
	}]]()
	show[P[hidden, interface{ m() }]]()
	fmt.Printf("%T %T %v\n", local[int](), nested[[]byte](), local[int]() == local[uint]())

	e := reflect.TypeFor[E]()
	_, isSlice := reflect.Zero(reflect.SliceOf(e)).Interface().([]E)
	_, isMap := reflect.MakeMap(reflect.MapOf(e, e)).Interface().(map[E]E)
	_, isPointer := reflect.New(reflect.TypeFor[Loc]()).Interface().(*Loc)
	fmt.Println(isSlice, isMap, isPointer, reflect.New(e).MethodByName("Pointer").Call(nil)[0])

	keep = &large{last: new(int)}
	*keep.last = 7
	runtime.GC()
	for range 1000 {
		*new(int) = 9
	}
	fmt.Println(*keep.last)
}
