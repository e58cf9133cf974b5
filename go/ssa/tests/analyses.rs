//! The text form, the verifier, dominators and loops.

use gust_base::Name;
use gust_ssa::{Block, Dominators, Func, Level, Loops, parse, verify};

const NESTED: &str = "
    slot <{ptr, [2]i64}> param 8 PINNED
    entry:
      c = Param <i8> [0]
      Jump -> outer
    outer:
      i = Phi <i64> 0 j
      Jump -> inner
    inner:
      j = Add <i64> i 1
      If c -> inner latch
    latch:
      If c -> outer done
    done:
      Return j";

#[test]
fn printed_text_reads_back() {
    let once = parse(&parse(NESTED).unwrap().to_string()).unwrap();
    verify(&once, Level::Low).unwrap();
    assert_eq!(parse(&once.to_string()).unwrap().to_string(), once.to_string());
}

#[test]
fn the_verifier_names_each_fault() {
    for (from, to, problem) in [
        ("Phi <i64> 0 j", "Phi <i64> j j", "does not dominate"),
        ("Phi <i64> 0 j", "Phi <i64> 0", "argument per predecessor"),
        ("i 1", "i 1:i32", "wrong types"),
        ("i 1", "i", "wrong arity"),
        ("inner latch", "latch latch", "two edges"),
        ("Return j", "z = Zero <string>\nReturn j", "other level"),
        ("Return j", "KeepAlive j", "one terminator"),
    ] {
        let error = verify(&parse(&NESTED.replace(from, to)).unwrap(), Level::Low).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn loops_nest() {
    let func = parse(NESTED).unwrap();
    let loops = Loops::new(&func, &Dominators::new(&func));
    assert_eq!(func.block_ids().map(|block| loops.depth(block)).collect::<Vec<_>>(), [0, 1, 2, 1, 0]);
    let outer = loops.innermost(Block(1)).unwrap();
    assert!(loops.contains(outer, Block(2)) && !loops.contains(outer, Block(4)));
}

fn reaches_avoiding(func: &Func, goal: Block, avoided: Block) -> bool {
    let (mut pending, mut seen) = (vec![Block::ENTRY], vec![avoided]);
    while let Some(block) = pending.pop() {
        if !seen.contains(&block) {
            seen.push(block);
            pending.extend(&func[block].succs);
        }
    }
    seen[1..].contains(&goal)
}

#[test]
fn dominators_agree_with_their_definition_on_random_graphs() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut func = Func::new(Name::new("f"), Name::new("f.go"), 1);
        let count = random.u32(2..12);
        func.blocks.resize(count as usize, Default::default());
        for _ in 0..count * 2 {
            let (from, to) = (Block(random.u32(..count)), Block(random.u32(1..count)));
            if !func[from].succs.contains(&to) {
                func.add_edge(from, to);
            }
        }
        let dominators = Dominators::new(&func);
        for &block in dominators.preorder() {
            for &other in dominators.preorder() {
                assert_eq!(dominators.dominates(block, other), !reaches_avoiding(&func, other, block));
            }
        }
    }
}
