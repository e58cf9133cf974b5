// Exercises what depends on exact stack maps, write barriers and unwinding tables.
package main

import (
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"time"
)

type tree struct {
	left, right *tree
	label       string
}

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1), strings.Repeat("x", depth)}
}

func (t *tree) all() iter.Seq[string] {
	return func(yield func(string) bool) { t.walk(yield) }
}

func (t *tree) walk(yield func(string) bool) bool {
	return t == nil || t.left.walk(yield) && yield(t.label) && t.right.walk(yield)
}

type frame struct {
	parent *frame
	values [3]*int
}

// descend links frames that stay on the stack while it grows.
func descend(parent *frame, depth int) int {
	local := depth
	here := frame{parent, [3]*int{&local, new(int), nil}}
	if depth > 0 {
		return descend(&here, depth-1) + *here.values[1]
	}
	runtime.GC()
	sum := 0
	for f := &here; f != nil; f = f.parent {
		sum += *f.values[0]
	}
	return sum
}

func pipeline() int {
	trees, sizes, done := make(chan *tree), make(chan [2]any, 2), make(chan struct{})
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for t := range trees {
				size := 0
				for label := range t.all() {
					size += len(label)
				}
				sizes <- [2]any{size, t}
			}
		})
	}
	go func() { workers.Wait(); close(done) }()
	total, next, input := 0, 0, trees
	for {
		select {
		case input <- grow(next%6 + 1):
			if next++; next == 40 {
				close(trees)
				input = nil
			}
		case size := <-sizes:
			total += size[0].(int)
		case <-done:
			for len(sizes) > 0 {
				total += (<-sizes)[0].(int)
			}
			return total
		}
	}
}

func finalized() bool {
	collected := make(chan string, 1)
	runtime.SetFinalizer(grow(3), func(t *tree) { collected <- t.left.label })
	for range 500 {
		runtime.GC()
		select {
		case label := <-collected:
			return label == "xx"
		case <-time.After(10 * time.Millisecond):
		}
	}
	return false
}

type wide struct {
	Name  string
	Parts [2]*tree
	Ratio float64
}

func (w wide) Describe(prefix string, extra ...*tree) (string, wide) {
	runtime.GC()
	return fmt.Sprint(prefix, w.Name, w.Parts[1].label, extra[0].label, w.Ratio), w
}

func reflected() string {
	method := reflect.ValueOf(wide{"name", [2]*tree{nil, grow(2)}, 0.5}).MethodByName("Describe")
	forward := reflect.MakeFunc(method.Type(), method.CallSlice)
	text, back := forward.Interface().(func(string, ...*tree) (string, wide))("the ", grow(4))
	return text + " " + back.Parts[1].left.label
}

func recovered(fail func(*tree)) (t *tree, err error) {
	defer func() {
		runtime.GC()
		err = errors.Join(err, fmt.Errorf("%v", recover()))
	}()
	for i := range 2 {
		defer func() { t.label += fmt.Sprint(i) }()
	}
	t = grow(2)
	fail(t)
	return nil, nil
}

func leaf() []string { return callers() }

func middle() []string { return leaf() }

func callers() (names []string) {
	pcs := make([]uintptr, 8)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	for frame, more := frames.Next(); more && strings.HasPrefix(frame.Function, "main."); frame, more = frames.Next() {
		names = append(names, fmt.Sprintf("%s %s:%d", frame.Function, filepath.Base(frame.File), frame.Line))
	}
	return names
}

func main() {
	fmt.Println(descend(nil, 500), pipeline(), finalized())
	fmt.Println(reflected())
	for _, fail := range []func(*tree){
		func(t *tree) { t.left.left.label = "" },
		func(t *tree) { _ = t.label[len(t.label)+1:] },
		func(t *tree) { _ = 1 / (len(t.label) - 2) },
		func(t *tree) { _ = any(t).(fmt.Stringer) },
		func(t *tree) { panic(t.label) },
	} {
		t, err := recovered(fail)
		fmt.Println(t.label, err)
	}
	next, stop := iter.Pull(grow(3).all())
	defer stop()
	for label, ok := next(); ok; label, ok = next() {
		runtime.GC()
		fmt.Print(label, " ")
	}
	fmt.Println(middle())
}
