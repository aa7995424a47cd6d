//! Redacting a text file, a piece at a time.

use std::io::{self, BufRead, BufReader, Read, Write};

use super::Redactor;
use crate::text::{decode, is_utf16};

/// More than the largest private key takes.
const LONGEST_SECRET: usize = 8 * 1024;
/// How much of a file is read at once. [`Redactor::safe_cut`] looks back over three of the longest secrets.
const PIECE: usize = 6 * LONGEST_SECRET;
/// A byte that is no UTF-8 stands in a file's text as a character of this private range, and so comes through.
const STRAYS: u32 = 0x10_ff00;

impl Redactor {
    /// Copies a text file without its secrets, a piece at a time, and says whether it had any. UTF-16 becomes UTF-8.
    pub(crate) fn redact_file(&self, file: impl Read, to: impl Write) -> io::Result<bool> {
        let mut file = BufReader::new(file);
        match is_utf16(file.fill_buf()?) {
            true => self.redact_stream(decode(file), to),
            false => self.redact_stream(file, to),
        }
    }

    fn redact_stream(&self, mut from: impl BufRead, mut to: impl Write) -> io::Result<bool> {
        let (mut text, mut has_secret) = (String::new(), false);
        loop {
            let has_more = read_piece(&mut from, &mut text)?;
            let cut = if has_more {
                self.safe_cut(&text)
            } else {
                text.len()
            };
            let redacted = self.redact(&text[..cut]);
            has_secret |= redacted != text[..cut];
            to.write_all(&with_strays_restored(redacted))?;
            if !has_more {
                return Ok(has_secret);
            }
            text.drain(..cut);
        }
    }

    /// A place near the end of `text` that parts no secret, neither in itself nor from the name that gives it away.
    fn safe_cut(&self, text: &str) -> usize {
        const NAME: usize = 1024;
        let latest = text.floor_char_boundary(text.len() - LONGEST_SECRET);
        let near = text.floor_char_boundary(latest - LONGEST_SECRET);
        let line_end = text[near..latest].rfind('\n');
        let cut = line_end.map_or(latest, |at| near + at + 1);
        let from = text.floor_char_boundary(cut - LONGEST_SECRET);
        let mut secrets = self.find(&text[from..]);
        secrets.retain(|secret| from + secret.start < cut + NAME);
        secrets
            .iter()
            .fold(cut, |cut, secret| cut.max(from + secret.end))
    }
}

/// Adds the next piece to `text`, up to the end of a character. Says whether more follows.
fn read_piece(from: &mut impl BufRead, text: &mut String) -> io::Result<bool> {
    let mut piece = Vec::with_capacity(PIECE + 3);
    from.take(PIECE as u64).read_to_end(&mut piece)?;
    while let [next @ 0x80..0xc0, ..] = *from.fill_buf()?
        && piece.len() < PIECE + 3
    {
        piece.push(next);
        from.consume(1);
    }
    for chunk in piece.utf8_chunks() {
        let stand_in = |&byte| char::from_u32(STRAYS + u32::from(byte));
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    Ok(!from.fill_buf()?.is_empty())
}

fn with_strays_restored(text: String) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match u32::from(c).checked_sub(STRAYS).map(u8::try_from) {
            Some(Ok(stray)) => bytes.push(stray),
            _ => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_loses_a_secret_wherever_its_pieces_meet() {
        let key = format!("{}\n", "k".repeat(64)).repeat(50);
        let secrets = [
            format!("-----BEGIN PRIVATE KEY-----\n{key}-----END PRIVATE KEY-----"),
            "password = hunter22x".to_owned(),
        ];
        let redactor = Redactor::default();
        for (secret, filler) in secrets.iter().flat_map(|it| [(it, "ż\n"), (it, "ż ")]) {
            for edge in [PIECE - LONGEST_SECRET, PIECE] {
                for back in [0, 4, 11, 16, 2000] {
                    let before = filler.repeat((edge - back) / filler.len());
                    let text = format!("{before}{secret}\n{}", filler.repeat(4000));
                    let mut copy = Vec::new();
                    assert!(redactor.redact_file(text.as_bytes(), &mut copy).unwrap());
                    assert!(
                        copy == redactor.redact(&text).as_bytes(),
                        "{back} before {edge}: {secret:.9} among {filler:?}"
                    );
                }
            }
        }
    }
}
