// Panics beneath every kind of frame: inlined, generic, wrapped, deferred and closures.
package main

type stack[T any] struct{ items []T }

func (s *stack[T]) top() T { return s.items[len(s.items)-1] }

type base struct{ numbers stack[int] }

func (b base) peek() int { return b.numbers.top() }

type outer struct {
	name string
	base
}

//go:noinline
func each(yield func(int) bool) {
	yield(1)
}

//go:noinline
func apply[F ~func() int](f F) int {
	return f() +
		1
}

var peeker interface{ peek() int } = &outer{}

func work() {
	defer func() {
		for range each {
			println(
				apply(peeker.peek),
			)
		}
	}()
	panic("first")
}

func main() {
	go work()
	select {}
}
