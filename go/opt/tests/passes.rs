//! What the passes remove, and what they must leave. The random test in the crate checks meaning.

use gust_opt::{Options, optimize_low, simplify_high};
use gust_ssa::{CallFlags, CallInfo, Func, Level, Op, parse, verify};

const PARAMS: &str = "entry:
    p = Param <ptr> [0]
    q = Param <ptr> [1]
    n = Param <i64> [2]
    m = Param <i64> [3]
    c = Param <i8> [4]
";

/// Optimizes a function with the parameters above, in whose text `|` also ends a line.
fn low(declarations: &str, body: &str) -> Func {
    let mut func = parse(&format!("{declarations}\n{PARAMS}{body}").replace('|', "\n")).unwrap();
    verify(&func, Level::Low).unwrap();
    optimize_low(&mut func, &Options { verify: true });
    func
}

#[track_caller]
fn assert_counts(func: &Func, expected: &[(Op, usize)]) {
    for &(op, count) in expected {
        let insts = func.blocks.iter().flat_map(|block| &block.insts);
        assert_eq!(insts.filter(|&&value| func[value].op == op).count(), count, "{op:?} in\n{func}");
    }
}

#[test]
fn slots_are_promoted_through_the_slots_that_hold_their_addresses() {
    let func = low(
        "slot <string> | slot <ptr> | slot <[40]i64>",
        "SlotDef [0] | s = SlotAddr <ptr> [0] | Move [16] s p
        SlotDef [1] | r = SlotAddr <ptr> [1] | Store r s
        SlotDef [2] | unread = SlotAddr <ptr> [2] | Clear [320] unread | Call {f}
        a = Load <ptr> r | CheckNil a | b = Offset <ptr> [8] a | x = Load <i64> b | Return x",
    );
    assert!(func.slots.is_empty());
    assert_counts(&func, &[(Op::Load, 1), (Op::Store, 0), (Op::CheckNil, 0), (Op::Clear, 0)]);
}

#[test]
fn pinned_and_exposed_slots_stay_in_memory() {
    let body =
        "SlotDef [0] | s = SlotAddr <ptr> [0] | Store s p | Call {f} ARG | x = Load <ptr> s | Return x";
    for func in
        [low("slot <ptr> PINNED", &body.replace("ARG", "")), low("slot <ptr>", &body.replace("ARG", "s"))]
    {
        assert_counts(&func, &[(Op::Store, 1), (Op::Load, 1), (Op::StoreBarrier, 0)]);
    }
}

#[test]
fn reading_a_pointer_as_an_integer_converts_it() {
    let func =
        low("slot <ptr>", "s = SlotAddr <ptr> [0] | Store s p | Call {f} | x = Load <i64> s | Return x");
    assert_counts(&func, &[(Op::PtrToInt, 1), (Op::Load, 0)]);
}

#[test]
fn a_round_trip_through_an_integer_folds_only_without_a_call() {
    let body = "x = PtrToInt <i64> p | CALL | y = Add <i64> x n | z = IntToPtr <ptr> y | Return z";
    assert_counts(&low("", &body.replace("CALL", "")), &[(Op::PtrAdd, 1), (Op::IntToPtr, 0)]);
    assert_counts(&low("", &body.replace("CALL", "Call {f}")), &[(Op::IntToPtr, 1)]);
}

#[test]
fn a_load_is_repeated_only_after_something_may_have_changed_it() {
    let body = "x = Load <i64> p | f = Offset <ptr> [8] p | Jump -> loop
        loop: | y = Load <i64> p | WRITE | same = Eq <i8> y n | If same -> loop done
        done: | Return x";
    for (write, loads) in [("Store f n", 1), ("Store q n", 2), ("Call {f}", 2), ("AtomicStore f n", 2)] {
        assert_counts(&low("", &body.replace("WRITE", write)), &[(Op::Load, loads)]);
    }
}

#[test]
fn barriers_are_left_out_only_where_nothing_could_be_lost() {
    let info = CallInfo { flags: CallFlags::ALLOCATES, operand: 8 }.pack();
    let fresh =
        format!("call = Call [{info}] {{new}} | r = Result <ptr> [0] call | g = Addr <ptr> {{global}}");
    for (body, barriers) in [
        ("Store p 0:ptr".into(), 1),
        ("Store n q".into(), 1),
        ("o = OutgoingAddr <ptr> | Store o q | Call [8] {f}".into(), 0),
        ("x = Load <ptr> p | l = Offset <ptr> [8] p | Store l n | Store p x".into(), 0),
        (format!("{fresh} | Store r g"), 0),
        (format!("{fresh} | Store r q"), 1),
        (format!("{fresh} | Call {{f}} r | Store r g"), 1),
    ] {
        assert_counts(&low("", &format!("{body} | Return")), &[(Op::StoreBarrier, barriers)]);
    }
}

#[test]
fn a_store_stays_if_a_panic_could_show_it() {
    assert_counts(&low("", "Store p n | Store p m | Return"), &[(Op::Store, 1)]);
    assert_counts(&low("", "Store p n | CheckNil q | Store p m | Return"), &[(Op::Store, 2)]);
}

#[test]
fn recovery_shares_no_value_with_the_entry() {
    let func = low(
        "slot <i64> PINNED",
        "s = SlotAddr <ptr> [0] | Store s n | Recoverable -> body recovery | body: | Call {f} | Return n
        recovery: | x = Load <i64> s | Return x",
    );
    assert_counts(&func, &[(Op::Load, 1)]);
}

#[test]
fn checks_on_counters_go_unless_the_counter_may_wrap() {
    let body = "Jump -> loop | loop: | i = Phi <i64> START next | more = TEST | If more -> body done
        body: | CheckBounds i n | next = Add <i64> i STEP | Jump -> loop | done: | Return";
    for (start, test, step, checks) in [
        ("0", "Less <i8> i n", "1", 0),
        ("0", "Less <i8> i last", "1", 0),
        ("last", "LessEq <i8> 0 i", "-1", 0),
        ("0", "LessEq <i8> i n", "1", 1),
        ("0", "Less <i8> i n", "2", 1),
        ("m", "Less <i8> i n", "1", 1),
    ] {
        let body = body.replace("START", start).replace("TEST", test).replace("STEP", step);
        assert_counts(&low("", &format!("last = Add <i64> n -1 | {body}")), &[(Op::CheckBounds, checks)]);
    }
}

#[test]
fn checks_go_after_tests_of_the_length() {
    for (test, index) in
        [("Ne <i8> n 0", "0"), ("Ne <i8> n 0", "last"), ("LessU <i8> m n", "m"), ("Less <i8> 3 n", "2")]
    {
        let body = format!(
            "last = Add <i64> n -1 | ok = {test} | If ok -> yes no
            yes: | CheckBounds {index} n | Return | no: | Return"
        );
        assert_counts(&low("", &body), &[(Op::CheckBounds, 0)]);
    }
}

#[test]
fn division_by_a_constant_multiplies_once() {
    let func = low("", "CheckDivide 10 | x = Div <i64> n 10 | y = Rem <i64> n 10 | Return x y");
    assert_counts(&func, &[(Op::MulHigh, 1), (Op::Div, 0), (Op::Rem, 0), (Op::CheckDivide, 0)]);
}

#[test]
fn a_merged_status_is_not_tested_again() {
    let func = low(
        "",
        "If c -> a b | a: | Call {f} | Jump -> join | b: | Call {g} | Jump -> join
        join: | ok = Phi <i8> 1:i8 0:i8 | x = Phi <i64> n m | If ok -> yes no
        yes: | Return x | no: | Return 0",
    );
    assert_counts(&func, &[(Op::If, 1), (Op::Phi, 0)]);
}

#[test]
fn a_small_choice_becomes_a_selection_unless_a_load_waits_for_it() {
    let body = "If c -> a join | a: | Jump -> join | join: | x = Phi <i64> n m | y = USE <i64> x | Return y";
    assert_counts(&low("", &body.replace("USE", "Neg")), &[(Op::Select, 1), (Op::If, 0)]);
    assert_counts(&low("", &body.replace("USE", "Load")), &[(Op::Select, 0)]);
}

#[test]
fn bytes_are_copied_as_one_word() {
    let func = low(
        "",
        "p1 = Offset <ptr> [1] p | a = Load <i8> p | b = Load <i8> p1
        x = ZeroExtend <i16> a | y = ZeroExtend <i16> b | high = Shl <i16> x 8 | w = Or <i16> high y
        top = ShrU <i16> w 8 | d = Truncate <i8> w | e = Truncate <i8> top
        q1 = Offset <ptr> [1] q | Store q d | Store q1 e | Return",
    );
    assert_counts(&func, &[(Op::Load, 1), (Op::ByteSwap, 1), (Op::Store, 1)]);
}

#[test]
fn high_simplification_decomposes_but_does_not_see_through_integers() {
    let mut func = parse(
        "param <ptr>
        result <ptr>
        entry:
          p = Param <ptr> [0]
          s = Make <string> p 3
          n = Part <i64> [1] s
          empty = Eq <i8> n 0
          If empty -> never always
        never:
          Call {undefined}
          Unreachable
        always:
          data = Part <ptr> [0] s
          hidden = PtrToInt <i64> data
          back = IntToPtr <ptr> hidden
          Return back",
    )
    .unwrap();
    simplify_high(&mut func);
    verify(&func, Level::High).unwrap();
    assert_counts(
        &func,
        &[(Op::Make, 0), (Op::Call, 0), (Op::Jump, 0), (Op::IntToPtr, 1), (Op::PtrToInt, 1)],
    );
}

#[test]
fn memory_routines_of_constant_size_are_not_called() {
    let func = low(
        "",
        "Call {runtime.memmove} p q 24 | call = Call {runtime.memequal} p q 5 | same = Result <i8> [0] call
        Call {runtime.memmove} p q 65 | Call {runtime.memclrNoHeapPointers} p 16 | Return same",
    );
    assert_counts(&func, &[(Op::Call, 1), (Op::Move, 1), (Op::Clear, 1), (Op::Load, 4), (Op::Eq, 1)]);
}

#[test]
fn an_interval_takes_one_branch() {
    let func = low(
        "",
        "above = LessEq <i8> 48 n | If above -> second no | second: | below = LessEq <i8> n 57
        If below -> yes no | yes: | Call {f} | Return | no: | Return",
    );
    assert_counts(&func, &[(Op::If, 1), (Op::LessEqU, 1)]);
}

#[test]
fn a_byte_with_another_use_is_not_loaded_again() {
    let body = "a = Load <i8> p | r = Offset <ptr> [1] p | b = Load <i8> r | eight = Const <i64> [8]
        x = ZeroExtend <i16> a | y = ZeroExtend <i16> b | high = Shl <i16> y eight | both = Or <i16> x high";
    assert_counts(&low("", &format!("{body} | Return both")), &[(Op::Load, 1), (Op::Or, 0)]);
    assert_counts(&low("", &format!("{body} | Return both x")), &[(Op::Load, 2), (Op::Or, 1)]);
}
