//! Finding the stretches of a program's output that are nothing but whole lines of text. A line may have colours, if
//! it ends them itself.

/// Each stretch of at least `min_lines` such lines, with its offset. Every line in it ends with CRLF.
pub fn plain_runs(output: &[u8], min_lines: usize) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        while offset < output.len() {
            let start = offset;
            let mut lines = 0;
            let next = loop {
                match plain_line_length(&output[offset..]) {
                    Ok(length) => {
                        offset += length;
                        lines += 1;
                    }
                    Err(bad_byte) => break offset + bad_byte + 1,
                }
            };
            let run = &output[start..offset];
            offset = next;
            if lines >= min_lines
                && let Ok(text) = str::from_utf8(run)
                && (text.is_ascii() || !text.contains(|c| matches!(c, '\u{80}'..='\u{9f}' | '\u{fffd}')))
            {
                return Some((start, text));
            }
        }
        None
    })
}

/// The length of such a line, or the offset of the first byte that cannot be part of one.
fn plain_line_length(output: &[u8]) -> Result<usize, usize> {
    let mut at = 0;
    let mut coloured = false;
    loop {
        at += printable_length(&output[at..]);
        match &output[at..] {
            [b'\r', b'\n', ..] if !coloured => return Ok(at + 2),
            [0x1b, b'[', rest @ ..] => {
                let codes = rest.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b';').count();
                if rest.get(codes) != Some(&b'm') {
                    return Err(at);
                }
                coloured = rest[..codes].iter().any(|byte| *byte != b'0');
                at += codes + 3;
            }
            _ => return Err(at),
        }
    }
}

/// How many bytes come before the first control. Whole blocks are tested without a branch, which compiles to SIMD.
fn printable_length(output: &[u8]) -> usize {
    let (blocks, _) = output.as_chunks::<16>();
    let is_clean = |block: &&[u8; 16]| !block.iter().fold(false, |found, byte| found | byte.is_ascii_control());
    let clean = 16 * blocks.iter().take_while(is_clean).count();
    clean + output[clean..].iter().take_while(|byte| !byte.is_ascii_control()).count()
}

/// The first `head` lines, those between, and the last `tail` lines.
pub fn split(lines: &str, head: usize, tail: usize) -> (&str, &str, &str) {
    let (first, rest) = lines.split_at(lines.split_inclusive('\n').take(head).map(str::len).sum());
    let (middle, last) =
        rest.split_at(rest.len() - rest.split_inclusive('\n').rev().take(tail).map(str::len).sum::<usize>());
    (first, middle, last)
}
