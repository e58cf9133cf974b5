// Deferred calls, whether open-coded or kept by the runtime, and the results that recovery leaves.
package main

type counter struct{ n int }

func (c *counter) add(ns ...int) {
	for _, n := range ns {
		c.n += n
	}
}

func conditional(a, b bool) (n int) {
	defer func() { n *= 10 }()
	if a {
		defer func() { n += 2 }()
	}
	if b {
		return 1
	}
	defer print("last ")
	return 5
}

func unnamed(fail bool) (int, string) {
	defer func() { recover() }()
	if fail {
		panic("lost")
	}
	return 1, "one"
}

func large(zero int) (result [20]*int) {
	defer func() { recover() }()
	result[19] = &zero
	result[0] = result[1/zero]
	return [20]*int{}
}

func inLoop() (c counter) {
	for i := range 4 {
		defer c.add(i, 10)
	}
	return counter{100}
}

func many(n int) (sum int) {
	add := func(k int) { sum += k }
	defer add(1)
	defer add(2)
	defer add(3)
	defer add(4)
	for i := range 5 {
		switch n {
		case i:
			return i
		case -i:
			return -i
		case 10 * i:
			return 10
		}
	}
	return 1000
}

func message(f func()) (text string) {
	defer func() {
		switch r := recover().(type) {
		case error:
			text = r.Error()
		case string:
			text = r
		}
	}()
	f()
	return "no panic"
}

func main() {
	println(conditional(false, true), conditional(true, true), conditional(true, false))
	println(unnamed(true))
	println(unnamed(false))
	println(large(0)[19] != nil, inLoop().n, many(2), many(7))

	var none func()
	var err error
	m := map[string]int{"a": 1, "b": 2}
	s, minus := make([]int, 2, 3), -1
	println(message(func() { defer none(); print("ran ") }))
	println(message(func() { defer err.Error(); print("not run ") }))
	println(message(func() { defer delete(m, "a"); defer panic("second"); panic("first") }), len(m))
	println(message(func() { defer recover(); panic("kept") }))
	println(message(func() { _ = s[uint64(minus)] }))
	println(message(func() { _ = s[minus:] }))
	println(message(func() { _ = s[:2:len(m)+3] }))
	println(message(func() { _ = [3]int(s) }))
	println(message(func() { _ = 1 << minus }))
	println(message(func() { _ = make([]int, 2, len(m)) }))
	println(message(func() { _ = any(s).(error) }))
	println(message(func() { _ = any(m) == any(m) }))
}
