//! Constant expressions, which have Go's precedence and wrap at 64 bits.

use crate::Outcome;
use crate::lexer::Token;

/// How deep parentheses and signs may nest.
const NESTING_LIMIT: u32 = 1000;

/// The tokens of an operand that are still to be read.
pub(crate) struct Cursor<'a>(pub &'a [Token]);

impl Cursor<'_> {
    pub fn next(&mut self) -> Option<Token> {
        self.0.split_off_first().copied()
    }

    /// Passes over `mark` if it comes next.
    pub fn accept(&mut self, mark: u8) -> bool {
        let is_next = self.0.first() == Some(&Token::Mark(mark));
        self.0 = &self.0[usize::from(is_next)..];
        is_next
    }

    pub fn expect(&mut self, mark: u8) -> Outcome<()> {
        if self.accept(mark) { Ok(()) } else { Err(self.unexpected(&Token::Mark(mark).to_string())) }
    }

    pub fn expect_end(&self) -> Outcome<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.unexpected("end of operand")) }
    }

    /// The message for finding something other than `wanted`.
    pub fn unexpected(&self, wanted: &str) -> String {
        match self.0.first() {
            Some(found) => format!("expected {wanted}, found {found}"),
            None => format!("expected {wanted}, found end of operand"),
        }
    }

    pub fn integer(&mut self) -> Outcome<i64> {
        Ok(self.sum(0)? as i64)
    }

    /// A floating-point constant, which may have signs and parentheses but no arithmetic.
    pub fn float(&mut self) -> Outcome<f64> {
        let (mut sign, mut open) = (1.0, 0);
        loop {
            match self.next() {
                Some(Token::Mark(b'(')) => open += 1,
                Some(Token::Mark(b'+')) => {}
                Some(Token::Mark(b'-')) => sign = -sign,
                Some(Token::Float(value)) => {
                    return (0..open).try_for_each(|_| self.expect(b')')).map(|()| sign * value);
                }
                _ => return Err("malformed floating-point constant".into()),
            }
        }
    }

    fn sum(&mut self, depth: u32) -> Outcome<u64> {
        let mut value = self.product(depth)?;
        while let Some(&Token::Mark(operator @ (b'+' | b'-' | b'|' | b'^'))) = self.0.first() {
            self.next();
            let right = self.product(depth)?;
            value = match operator {
                b'+' => value.wrapping_add(right),
                b'-' => value.wrapping_sub(right),
                b'|' => value | right,
                _ => value ^ right,
            };
        }
        Ok(value)
    }

    fn product(&mut self, depth: u32) -> Outcome<u64> {
        use Token::{Mark, ShiftLeft, ShiftRight};
        let mut value = self.factor(depth)?;
        while let Some(&operator @ (Mark(b'*' | b'/' | b'%' | b'&') | ShiftLeft | ShiftRight)) =
            self.0.first()
        {
            self.next();
            let right = self.factor(depth)?;
            let count = u32::try_from(right).unwrap_or(u32::MAX);
            value = match operator {
                Mark(b'*') => value.wrapping_mul(right),
                Mark(b'&') => value & right,
                ShiftLeft | ShiftRight if (right as i64) < 0 => return Err("negative shift count".into()),
                ShiftLeft => value.unbounded_shl(count),
                _ if (value as i64) < 0 => return Err(format!("{operator} of value with high bit set")),
                ShiftRight => value.unbounded_shr(count),
                Mark(b'/') => value.checked_div(right).ok_or("division by zero")?,
                _ => value.checked_rem(right).ok_or("modulo by zero")?,
            };
        }
        Ok(value)
    }

    fn factor(&mut self, depth: u32) -> Outcome<u64> {
        if depth > NESTING_LIMIT {
            return Err(format!("expression nests more than {NESTING_LIMIT} deep"));
        }
        match self.next() {
            Some(Token::Integer(value)) => Ok(value),
            Some(Token::Mark(b'+')) => self.factor(depth + 1),
            Some(Token::Mark(b'-')) => Ok(self.factor(depth + 1)?.wrapping_neg()),
            Some(Token::Mark(b'~')) => Ok(!self.factor(depth + 1)?),
            Some(Token::Mark(b'(')) => {
                let value = self.sum(depth + 1)?;
                self.expect(b')').map(|()| value)
            }
            Some(other) => Err(format!("unexpected {other} evaluating expression")),
            None => Err("unexpected end of operand evaluating expression".into()),
        }
    }
}
