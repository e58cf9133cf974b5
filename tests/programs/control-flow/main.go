// Loops, switches, jumps, and loops over functions.
package main

type stringer interface{ String() string }

type name string

func (n name) String() string { return string(n) }

func classify(n int8) string {
	switch n {
	case -128, -3, -2, -1:
		return "negative"
	case 0:
		return "zero"
	case 1, 3, 5, 7, 9:
		return "odd"
	case 2, 4, 6, 8:
		fallthrough
	case 10:
		return "even"
	case 127:
		return "last"
	}
	return "other"
}

func keyword(s string) int {
	switch s {
	case "":
		return 0
	case "if", "go", "in", "is", "it":
		return 1
	case "for", "var", "map":
		return 2
	case "a text that is too long to be compared in line":
		return 3
	}
	return -1
}

func kind(v any) string {
	switch v := v.(type) {
	case nil:
		return "nil"
	case int, int8, int16, int32, int64, uint, uint8:
		return "integer"
	case [3]int:
		return string(rune('0' + v[2]))
	case stringer:
		return v.String()
	case name:
		return "hidden by the interface"
	case struct{ p *int }:
		return string(rune('0' + *v.p))
	}
	return "unknown"
}

func static[T any](v T) string {
	switch any(v).(type) {
	case int:
		return "int"
	case stringer:
		return "stringer"
	case T:
		return "itself"
	}
	return "nil"
}

func upTo(n int) func(func(int) bool) {
	return func(yield func(int) bool) {
		defer print("|")
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

func search(want int) (int, int) {
outer:
	for i := range upTo(5) {
		for j := range upTo(5) {
			switch {
			case j > i:
				continue outer
			case i*j == want:
				return i, j
			case i == 3 && want < 0:
				goto out
			case i == 4:
				break outer
			}
		}
	}
	return -1, -1
out:
	return -2, -2
}

func deferring() (n int) {
	for i := range upTo(3) {
		defer func() { n = n*10 + i }()
	}
	return 7
}

func misuse(iterator func(func() bool)) {
	defer func() { println(recover().(error).Error()) }()
	for range iterator {
		break
	}
}

func collatz(n int) (steps int) {
	goto test
step:
	steps++
	if n%2 == 0 {
		n /= 2
		goto test
	}
	n = 3*n + 1
test:
	if n != 1 {
		goto step
	}
	return
}

func main() {
	for _, n := range []int8{-128, -4, -2, 0, 5, 6, 10, 11, 127} {
		print(classify(n), " ")
	}
	println()
	println(keyword(""), keyword("is"), keyword("ip"), keyword("map"), keyword("a text that is too long to be compared in line"))
	four := 4
	println(kind(nil), kind(int16(1)), kind([3]int{2: 3}), kind(name("n")), kind(struct{ p *int }{&four}), kind(1.5))
	println(static(1), static(name("")), static(1.5), static[any](nil), static[any](2))
	println(search(6))
	println(search(-1))
	println(search(99))
	println(deferring(), collatz(27))
	misuse(func(yield func() bool) { yield(); yield() })

	var later []func() int
	for i, step := 0, 1; i < 6; i += step {
		later = append(later, func() int { return i })
		if i == 2 {
			i++
		}
	}
	for i, r := range "aé\xff世" {
		later = append(later, func() int { return i<<20 | int(r) })
	}
	for _, f := range later {
		print(f(), " ")
	}
	println()
}
