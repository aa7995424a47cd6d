//! Hiding the values of variables in output as it is printed.

use super::Redactor;
use super::fields::MARK;

/// How many bytes of colour codes may lie inside one secret.
const COLOURS: usize = 256;
const ESCAPE: u8 = 0x1b;

/// What one stream has printed that may yet turn out to be the start of a secret.
#[derive(Default)]
pub struct Held(Vec<u8>);

enum Likeness {
    /// It is there, in this many bytes.
    Whole(usize),
    /// The output ends before that can be told.
    SoFar,
    None,
}

impl Held {
    /// The output that is certain once `more` has come, without the values of the redactor's variables.
    pub fn pass(&mut self, more: &[u8], redactor: &Redactor) -> Vec<u8> {
        self.0.extend_from_slice(more);
        self.release(redactor, false)
    }

    /// The rest, when no more will come.
    pub fn finish(&mut self, redactor: &Redactor) -> Vec<u8> {
        self.release(redactor, true)
    }

    /// What is held, if that is too little to give a secret away.
    pub fn harmless(&self) -> &[u8] {
        if self.0.len() < 4 { &self.0 } else { &[] }
    }

    fn release(&mut self, redactor: &Redactor, is_all: bool) -> Vec<u8> {
        let (output, secrets) = (std::mem::take(&mut self.0), redactor.variables());
        if secrets.is_empty() {
            return output;
        }
        let mut may_start = [false; 256];
        for first in secrets.iter().filter_map(|secret| secret.bytes().next()) {
            may_start[usize::from(first)] = true;
        }
        let (mut certain, mut done) = (Vec::with_capacity(output.len()), 0);
        let starts = (0..output.len()).filter(|&at| may_start[usize::from(output[at])]);
        for at in starts {
            let mut end = 0;
            for secret in secrets {
                match likeness(&output[at..], secret.as_bytes()) {
                    Likeness::Whole(length) => end = end.max(at + length),
                    Likeness::SoFar if !is_all && at >= done => {
                        certain.extend_from_slice(&output[done..at]);
                        self.0 = output[at..].into();
                        return certain;
                    }
                    _ => {}
                }
            }
            // Secrets that overlap get one mark.
            if end > 0 && at >= done {
                certain.extend_from_slice(&output[done..at]);
                certain.extend_from_slice(MARK.as_bytes());
            }
            done = done.max(end);
        }
        certain.extend_from_slice(&output[done..]);
        certain
    }
}

/// Colour codes are passed over, since `grep` and its like put them in the middle of a word.
fn likeness(output: &[u8], secret: &[u8]) -> Likeness {
    let (mut matched, mut is_in_code) = (0, false);
    for (at, &byte) in output.iter().enumerate() {
        if is_in_code {
            is_in_code = !byte.is_ascii_alphabetic();
        } else if byte == secret[matched] {
            matched += 1;
        } else if byte == ESCAPE && matched > 0 {
            is_in_code = true;
        } else {
            return Likeness::None;
        }
        if matched == secret.len() {
            return Likeness::Whole(at + 1);
        }
        if at - matched.min(at) > COLOURS {
            return Likeness::None;
        }
    }
    Likeness::SoFar
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_hidden_however_the_output_is_divided() {
        let mut redactor = Redactor::default();
        redactor.add_variables([
            ("A_PASSWORD", "hunter2"),
            ("B_PASSWORD", "hunter2-and-more"),
        ]);
        for (output, shown) in [
            ("hhunter2, hunt", "h[redacted], hunt"),
            ("hunter2-and-more hunter2", "[redacted] [redacted]"),
            ("hunter2-and", "[redacted]-and"),
            ("\x1b[1mhun\x1b[m\x1b[Kter2!", "\x1b[1m[redacted]!"),
        ] {
            for size in 1..=output.len() {
                let mut held = Held::default();
                let chunks = output.as_bytes().chunks(size);
                let mut passed = Vec::from_iter(chunks.flat_map(|it| held.pass(it, &redactor)));
                passed.extend(held.finish(&redactor));
                assert_eq!(String::from_utf8(passed).unwrap(), shown);
            }
        }
    }
}
