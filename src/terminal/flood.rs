//! Finding the stretches of a program's output that are nothing but whole lines of text.

/// Each stretch of at least `least` such lines, with its offset. Every line in it ends with CRLF.
pub fn plain_runs(output: &[u8], least: usize) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        while offset < output.len() {
            let (start, mut lines) = (offset, 0);
            let mut at = offset;
            loop {
                at += output[at..].iter().take_while(|&&byte| byte >= b' ' && byte != 0x7f).count();
                if !output[at..].starts_with(b"\r\n") {
                    break;
                }
                (at, lines) = (at + 2, lines + 1);
                offset = at;
            }
            let run = &output[start..offset];
            offset = at + 1;
            if lines >= least
                && let Ok(text) = str::from_utf8(run)
                && (text.is_ascii() || !text.contains(|c| matches!(c, '\u{80}'..='\u{9f}' | '\u{fffd}')))
            {
                return Some((start, text));
            }
        }
        None
    })
}

/// The first `head` lines, those between, and the last `tail` lines.
pub fn split(lines: &str, head: usize, tail: usize) -> (&str, &str, &str) {
    let (first, rest) = lines.split_at(lines.split_inclusive('\n').take(head).map(str::len).sum());
    let (middle, last) =
        rest.split_at(rest.len() - rest.split_inclusive('\n').rev().take(tail).map(str::len).sum::<usize>());
    (first, middle, last)
}
