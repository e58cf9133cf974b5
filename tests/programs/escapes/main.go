// Checks what must reach the heap, by using it after its frame is gone, and what must not.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"testing"
)

type node struct {
	next  *node
	value int
}

var (
	global  *node
	globals []*int
	yes     = true
	sink    int
)

//go:noinline
func scribble() (sum int) {
	var junk [512]int
	for i := range junk {
		junk[i] = -1
		sum += junk[i/2]
	}
	return sum
}

func (n *node) String() (text string) {
	for ; n != nil && len(text) < 20; n = n.next {
		text += strconv.Itoa(n.value)
	}
	return text
}

func fromLoop() *node {
	for {
		if n := (&node{}); yes {
			return n
		}
	}
}

//go:noinline
func ping(n *node, depth int) *node {
	if depth == 0 {
		return nil
	}
	return pong(n, depth-1)
}

//go:noinline
func pong(n *node, depth int) *node {
	if depth == 0 {
		return n.next
	}
	return ping(n, depth)
}

//go:noinline
func call(f func()) { f() }

//go:noinline
func pair(a, b *node) (*node, *node) { return b, a }

//go:noinline
func link(from, to *node) { from.next = to }

//go:noinline
func rotate(n *node) { n.next = n.next.next }

var outliving = map[string]func() any{
	"after an inlined loop": func() any {
		head := fromLoop()
		for i := range 3 {
			head.next = &node{head.next, i}
		}
		return head.String()
	},
	"by goto": func() any {
		var head *node
		i := 0
	again:
		head = &node{head, i}
		if i++; i < 3 {
			goto again
		}
		return head.String()
	},
	"by a closure's variable": func() any {
		var kept *node
		for i := range 3 {
			local := node{kept, i}
			call(func() { kept = &local })
		}
		return kept.String()
	},
	"from a closure": func() any {
		var kept *node
		call(func() { kept = &node{nil, 7} })
		scribble()
		return kept.String()
	},
	"from an iterator's body": func() any {
		var head *node
		for i := range slices.Values([]int{1, 2, 3}) {
			head = &node{head, i}
		}
		return head.String()
	},
	"through recursion":   func() any { return ping(&node{&node{nil, 5}, 4}, 1) },
	"by the other result": func() any { first, _ := pair(&node{nil, 1}, &node{nil, 2}); return first },
	"through a parameter": func() any { global = new(node); link(global, &node{nil, 3}); return global },
	"through a merge": func() any {
		global = new(node)
		target := &node{}
		if yes {
			target = global
		}
		target.next = &node{nil, 6}
		return global
	},
	"within one object": func() any {
		first := &node{&node{&node{nil, 8}, 2}, 1}
		rotate(first)
		return first.next
	},
	"by a copy": func() any {
		x := 9
		globals = make([]*int, 1)
		copy(globals, []*int{&x})
		return &node{nil, *globals[0]}
	},
	"by a deferred call": func() (result any) {
		defer func() { result = &node{nil, 4} }()
		panicked := func() { defer func() { recover() }(); panic(&node{}) }
		panicked()
		return nil
	},
	"by a method value": func() any { n := node{nil, 2}; return n.String },
}

type counter struct{ n int }

func (c *counter) Write(p []byte) (int, error) { c.n += len(p); return len(p), nil }

type reader struct{ buffer []byte }

//go:noinline
func (r *reader) skip(n int) { r.buffer = r.buffer[n:] }

var staying = map[string]func(){
	"a list":         func() { first, _ := pair(&node{}, &node{&node{}, 1}); sink = first.next.value },
	"a closure":      func() { x := 0; call(func() { x++ }); sink = x },
	"a lent address": func() { var x node; var p *node; call(func() { p = &x }); sink = p.value },
	"an interface":   func() { var w io.Writer = &counter{}; sink, _ = w.Write([]byte("text")) },
	"a reslice":      func() { var b [8]byte; r := reader{b[:]}; r.skip(2); sink = len(r.buffer) },
	"a buffer":       func() { sink = len(strconv.AppendInt(make([]byte, 0, 20), int64(sink), 10)) },
	"a reader":       func() { sink = bytes.NewReader([]byte{1, 2}).Len() + strings.NewReader("x").Len() },
	"a map":          func() { m := map[int]int{1: 2}; m[sink] = 3; sink = len(m) },
	"iterators": func() {
		for key := range maps.Keys(map[int]bool{1: true}) {
			for _, value := range slices.All([]int{key}) {
				sink = value
			}
		}
	},
	"a search":  func() { s := []int{1, 2}; sink = sort.Search(2, func(i int) bool { return s[i] > 1 }) },
	"a sort":    func() { s := []int{2, 1}; slices.SortFunc(s, func(a, b int) int { return a - b }); sink = s[0] },
	"a defer":   func() { x := 1; defer func() { sink = x }(); x++ },
	"a once":    func() { x := 1; once.Do(func() { sink = x }) },
	"a compare": func() { _ = errors.Is(io.EOF, io.ErrClosedPipe) },
	"a result of a large closure": func() {
		x := node{nil, 1}
		get := func() *node { defer scribble(); return &x }
		sink = get().value + get().value
	},
}

var once sync.Once

func main() {
	for _, name := range slices.Sorted(maps.Keys(outliving)) {
		result := outliving[name]()
		scribble()
		if method, ok := result.(func() string); ok {
			result = method()
		}
		fmt.Println(name+":", result)
	}
	for _, name := range slices.Sorted(maps.Keys(staying)) {
		fmt.Println(name+":", testing.AllocsPerRun(5, staying[name]))
	}
}
