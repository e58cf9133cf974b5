//! Programs of any size, in the shapes that generators write.

/// The paths and texts of a module's files.
pub type Files = Vec<(String, String)>;
/// A name, a size, and what makes a program of a size.
pub type Shape = (&'static str, usize, fn(usize) -> Files);

pub const GROWING: &[Shape] = &[
    ("function", 5000, |n| {
        let step = |i| format!("v{i} := f(x)\nif v{i} > {i} {{ x += v{i} }} else {{ p = &x }}\n");
        program("", &format!("x := 1\nvar p *int\n{}println(x, p)", each(n, step)))
    }),
    ("live/values", 1500, |n| {
        let branches = each(n, |i| format!("v{i} := f({i})\nif v{i} < 0 {{ f(0) }}\n"));
        program("", &(branches + &each(n, |i| format!("f(v{i})\n"))))
    }),
    ("live/pointers", 1500, |n| {
        let make = each(n, |i| format!("v{i} := g()\nif v{i} == nil {{ f(0) }}\n"));
        program(
            "//go:noinline\nfunc g() *int { return new(int) }",
            &(make + &each(n, |i| format!("f(*v{i})\n"))),
        )
    }),
    ("live/assigned", 1500, |n| {
        let assign = each(n, |i| format!("if f(v{i}) > 0 {{ v{i} = f(1) }}\n"));
        program("", &(each(n, |i| format!("var v{i} int\n")) + &format!("for range f(2) {{\n{assign}}}")))
    }),
    ("live/cases", 1500, |n| {
        let cases = each(n, |i| format!("case {i}: v{i} = f(v{})\n", i / 2));
        let declare = each(n, |i| format!("var v{i} int\n"));
        let read = each(n, |i| format!("f(v{i})\n"));
        program("", &format!("{declare}for i := range f(2) {{ switch i {{\n{cases}}} }}\n{read}"))
    }),
    ("live/errors", 1500, |n| {
        let steps = each(n, |i| format!("v{i}, err := g()\nif err != nil {{ return }}\n"));
        let fields = each(n, |i| format!("v{i},\n"));
        let g = "//go:noinline\nfunc g() (string, error) { return \"\", nil }\nvar kept []string";
        program(g, &format!("{steps}kept = []string{{\n{fields}}}"))
    }),
    ("live/addressed", 1500, |n| {
        let steps = each(n, |i| format!("var v{i} string\nif g(&v{i}) {{ f(0) }}\n"));
        let g = "//go:noinline\nfunc g(p *string) bool { return *p == \"\" }";
        program(g, &(steps + &each(n, |i| format!("g(&v{i})\n"))))
    }),
    ("select", 1500, |n| {
        let cases = each(n, |i| format!("case v := <-c[{i}]: f(v)\n"));
        program(&format!("var c [{n}]chan int"), &format!("select {{\n{cases}}}"))
    }),
    ("defers", 1500, |n| program("", &each(n, |i| format!("defer f(f({i}))\n")))),
    ("closures", 1500, |n| {
        program(
            "var kept func() int",
            &format!("x := 1\n{}", each(n, |i| format!("kept = func() int {{ return x + {i} }}\n"))),
        )
    }),
    ("literals", 1500, |n| {
        let entries = each(n, |i| format!("\"k{i}\": func(a int) int {{ b := f(a); return b + {i} }},\n"));
        program(&format!("var m = map[string]func(int) int{{\n{entries}}}"), "println(len(m))")
    }),
    ("fields", 1500, |n| {
        let declare = format!("type T struct{{\n{}}}\nvar kept *T", each(n, |i| format!("f{i} []int\n")));
        program(&declare, &format!("kept = &T{{\n{}}}", each(n, |i| format!("f{i}: make([]int, f({i})),\n"))))
    }),
    ("switch", 5000, |n| {
        program("", &format!("switch f(1) {{\n{}}}", each(n, |i| format!("case {}: f({i})\n", i * 7))))
    }),
    ("map", 5000, |n| {
        program(
            &format!("var m = map[string]int{{\n{}}}", each(n, |i| format!("\"k{i}\": f({i}),\n"))),
            "println(len(m))",
        )
    }),
    ("slice", 5000, |n| {
        let elements = each(n, |i| format!("{{f({i}), \"s{i}\"}},\n"));
        program("type T struct{ n int; s string }\nvar kept []*T", &format!("kept = []*T{{\n{elements}}}"))
    }),
    ("variables", 5000, |n| {
        program(&(each(n, |i| format!("var v{} = f(v{i})\n", i + 1)) + "var v0 = 1"), "println(v0)")
    }),
    ("types", 2000, |n| {
        let declare = |i| {
            format!(
                "type T{i} struct{{ a, b string; next *T{} }}\nfunc (T{i}) M() int {{ return {i} }}\n",
                i / 2
            )
        };
        let all = format!("var all = []interface{{ M() int }}{{\n{}}}", each(n, |i| format!("T{i}{{}},\n")));
        program(&(each(n, declare) + &all), "for _, v := range all { println(v.M()) }")
    }),
    ("wide", 300, |n| {
        let mut files = program("", &each(n, |i| format!("p{i}.F()\n")));
        files[0].1 =
            files[0].1.replacen('\n', &format!("\n{}", each(n, |i| format!("import \"scale/p{i}\"\n"))), 1);
        files.extend(
            (0..n).map(|i| (format!("p{i}/p.go"), format!("package p{i}\nfunc F() {{ println({i}) }}\n"))),
        );
        files
    }),
    ("chain", 300, |n| {
        let link = |i| {
            format!("package p\nimport next \"scale/p{}\"\nfunc F() int {{ return next.F() + {i} }}\n", i + 1)
        };
        let main = "package main\nimport p \"scale/p0\"\nfunc main() { println(p.F()) }\n";
        let ends = [
            ("main.go".into(), main.into()),
            (format!("p{n}/p.go"), "package p\nfunc F() int { return 0 }\n".into()),
        ];
        (0..n).map(|i| (format!("p{i}/p.go"), link(i))).chain(ends).collect()
    }),
    ("instances", 1000, |n| {
        let generic = "type L[T any] struct{ items []T }\nfunc (l *L[T]) Add(v T) *L[T] { l.items = append(l.items, v); return l }\n";
        program(
            &format!("{generic}var kept any\n{}", each(n, |i| format!("type T{i} int\n"))),
            &each(n, |i| format!("kept = new(L[T{i}]).Add(1)\n")),
        )
    }),
    ("nested", 50, |n| {
        let level = |i| format!("func g{i}[T any]() {{ kept = B[T]{{}}; g{}[B[T]]() }}\n", i + 1);
        program(
            &format!(
                "type B[T any] struct{{ v *T }}\nvar kept any\n{}func g{n}[T any]() {{}}",
                each(n, level)
            ),
            "g0[int]()",
        )
    }),
    ("concatenation", 10_000, |n| {
        program("var s = \"s\"", &format!("println(s{})", each(n, |i| format!(" +\n\"{i}\" + s"))))
    }),
    ("embed", 20_000_000, |n| {
        let main = "package main\nimport _ \"embed\"\n//go:embed data\nvar data string\nfunc main() { println(len(data)) }\n";
        vec![("main.go".into(), main.into()), ("data".into(), "0123456789".repeat(n / 10))]
    }),
];

pub const ABSURD: &[Shape] = &[
    ("deep/parentheses", 100_000, |n| program("", &format!("println({}1{})", "(".repeat(n), ")".repeat(n)))),
    ("deep/blocks", 100_000, |n| program("", &("{".repeat(n) + &"}".repeat(n)))),
    ("deep/type", 100_000, |n| program(&format!("var v any = {}int{{}}", "[]".repeat(n)), "println(v)")),
    ("deep/declarations", 100_000, |n| {
        program(
            &(each(n, |i| format!("type T{i} struct{{ T T{} }}\n", i + 1)) + &format!("type T{n} *int")),
            "println(any(&T0{}))",
        )
    }),
    ("absurd/constant", 64, |n| {
        program(&(each(n, |i| format!("const c{} = c{i} * c{i}\n", i + 1)) + "const c0 = 1e9"), "")
    }),
    ("absurd/string", 64, |n| {
        program(
            &(each(n, |i| format!("const c{} = c{i} + c{i}\n", i + 1)) + "const c0 = \"c\""),
            "println(c64)",
        )
    }),
    ("absurd/array", 1 << 45, |n| program(&format!("var a [{n}]*int"), "println(&a)")),
    ("absurd/generics", 0, |_| program("func g[T any]() { g[[]T]() }", "g[int]()")),
];

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

/// A command with these declarations, this body of `main`, and a function `f` that is not inlined.
pub fn program(declarations: &str, body: &str) -> Files {
    let f = "//go:noinline\nfunc f(n int) int { return n }";
    vec![("main.go".into(), format!("package main\n{f}\n{declarations}\nfunc main() {{\n{body}\n}}\n"))]
}
