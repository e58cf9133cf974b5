//! A fixed sample of the suites of `cargo xtask`.

fn expect_to_pass(chore: &str) {
    let words = ["xtask"].into_iter().chain(chore.split(' ')).chain(["--gust", env!("CARGO_BIN_EXE_gust")]);
    xtask::run(words).unwrap();
}

#[test]
fn a_sample_of_gos_test_programs_passes() {
    expect_to_pass("conformance programs --sample 12");
}

#[test]
fn some_packages_of_the_standard_library_pass_their_tests() {
    expect_to_pass("conformance std reflect sort strconv sync");
}

#[test]
fn gos_compiler_built_by_gust_writes_the_same_objects() {
    expect_to_pass("conformance bootstrap strconv");
}

#[test]
fn random_programs_print_what_they_print_under_go() {
    expect_to_pass("random --count 25");
}

#[test]
fn the_tests_of_gos_type_checkers_pass() {
    expect_to_pass("conformance types");
}

#[test]
fn a_sample_of_faulty_programs_is_refused() {
    expect_to_pass("conformance errors --sample 3");
}

#[test]
fn a_sample_of_mutants_is_judged_as_by_go() {
    expect_to_pass("conformance broken --sample 50");
}
